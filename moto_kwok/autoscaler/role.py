"""The IAM role that an autoscaler runs as, through the simulator's AWS API."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from moto_kwok.errors import SettingsError
from moto_kwok.settings import values

if TYPE_CHECKING:
    import boto3

_TRUST = {"Effect": "Allow", "Principal": {"Service": "pods.eks.amazonaws.com"}, "Action": "sts:AssumeRole"}


class AutoscalerRole:
    """A role by its name or ARN. It need not exist yet."""

    def __init__(self, session: boto3.Session, name: str) -> None:
        self.name = name.rpartition("/")[2]
        self._iam, self._sts = session.client("iam"), session.client("sts")

    def create(self, policy_file: str) -> None:
        """Create the role if it is missing, and give it this policy."""
        trust = json.dumps({"Version": "2012-10-17", "Statement": [_TRUST]})
        try:
            document = json.dumps(json.loads(values.read_text_file(policy_file)))
            with suppress(self._iam.exceptions.EntityAlreadyExistsException):
                self._iam.create_role(RoleName=self.name, AssumeRolePolicyDocument=trust)
            self._iam.put_role_policy(RoleName=self.name, PolicyName="autoscaler", PolicyDocument=document)
        except (ValueError, ClientError) as error:
            raise SettingsError(f"autoscaler_policy: {policy_file}: {error}") from None

    def policy_count(self) -> int:
        try:
            inline = self._iam.list_role_policies(RoleName=self.name)["PolicyNames"]
            attached = self._iam.list_attached_role_policies(RoleName=self.name)["AttachedPolicies"]
        except self._iam.exceptions.NoSuchEntityException:
            return 0
        return len(inline) + len(attached)

    def assume(self, session_name: str) -> dict[str, str]:
        """The variables of a new session. moto's keys never expire, so it needs no renewal."""
        arn = self._iam.get_role(RoleName=self.name)["Role"]["Arn"]
        keys = self._sts.assume_role(RoleArn=arn, RoleSessionName=session_name)["Credentials"]
        return {
            "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
            "AWS_SESSION_TOKEN": keys["SessionToken"],
        }
