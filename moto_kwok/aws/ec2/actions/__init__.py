"""EC2 actions that we replace or add: each takes the region and the parsed request, and gives the result."""

from __future__ import annotations

from moto.ec2.exceptions import DryRunClientError

from moto_kwok.aws.ec2.launch_data import Data


def stop_if_dry_run(params: Data) -> None:
    if params.get("DryRun"):
        raise DryRunClientError()
