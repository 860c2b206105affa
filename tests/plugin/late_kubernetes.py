"""Run by a test in a fresh process, which first imports `kubernetes` inside a mock."""

import os

from moto_kwok import mock_kwok

with mock_kwok() as kwok:
    from kubernetes import client, config

    ours = kwok.api_client().configuration.host
    for load in (config.load_incluster_config, config.load_kube_config, config.load_config):
        client.Configuration.set_default(client.Configuration())
        load()
        assert client.ApiClient().configuration.host == ours, load

assert client.Configuration._default is None
assert os.environ["KUBECONFIG"] == config.KUBE_CONFIG_DEFAULT_LOCATION
config.load_kube_config()
print(client.ApiClient().configuration.host)
