"""Requests shaped as Karpenter v1.14.0 sends them, and the parts of each answer that it acts on.

tests/e2e proves the same with the real controller, where its binary is at hand.
"""

import datetime as dt
import json

import pytest
import yaml

from tests.support.aws import LIVE, encoded, error_of, ids_in, instance_id_of, tag_list, tag_specs, where

ALIAS = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/{}/recommended/image_id"
DISCOVERY = where("tag:karpenter.sh/discovery", "demo")
PROFILE_PATH = "/karpenter/us-east-1/demo/"
UNREGISTERED = {"key": "karpenter.sh/unregistered", "effect": "NoExecute"}
TAGS = {
    "kubernetes.io/cluster/demo": "owned",
    "eks:eks-cluster-name": "demo",
    "karpenter.k8s.aws/ec2nodeclass": "default",
    "karpenter.sh/nodepool": "default",
}


class Controller:
    """Makes Karpenter's calls for one EC2NodeClass."""

    def __init__(self, aws):
        self.aws, self.ec2 = aws, aws.ec2
        subnets = self.ec2.describe_subnets(Filters=[DISCOVERY], MaxResults=500)["Subnets"]
        self.subnets = {subnet["AvailabilityZone"]: subnet["SubnetId"] for subnet in subnets}
        groups = self.ec2.describe_security_groups(Filters=[DISCOVERY], MaxResults=500)["SecurityGroups"]
        self.groups = [group["GroupId"] for group in groups]
        self.image = self.resolve("x86_64/standard")
        self.profile = "demo_7216986237321179820"
        aws.iam.create_instance_profile(InstanceProfileName=self.profile, Path=f"{PROFILE_PATH}uid/")
        aws.iam.add_role_to_instance_profile(
            InstanceProfileName=self.profile, RoleName="KarpenterNodeRole-demo"
        )
        self._templates = 0

    def resolve(self, variant):
        return self.aws.ssm.get_parameter(Name=ALIAS.format(variant))["Parameter"]["Value"]

    def images(self, *filters, **arguments):
        filters = [*filters, where("state", "available")]
        found = self.ec2.describe_images(
            Filters=filters, IncludeDeprecated=True, MaxResults=1000, **arguments
        )
        return found["Images"]

    def template(self, max_pods=29, taints=(), tags=TAGS, **data):
        self._templates += 1
        name = f"karpenter.k8s.aws/{self._templates}"
        disk = {"Encrypted": True, "VolumeSize": 20, "VolumeType": "gp3"}
        defaults = {
            "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": disk}],
            "CapacityReservationSpecification": {"CapacityReservationPreference": "none"},
            "EnclaveOptions": {"Enabled": False},
            "IamInstanceProfile": {"Name": self.profile},
            "ImageId": self.image,
            "MetadataOptions": {"HttpPutResponseHopLimit": 1, "HttpTokens": "required"},
            "Monitoring": {"Enabled": False},
            "NetworkInterfaces": [{"DeviceIndex": 0, "Groups": self.groups}],
            "Placement": {"Tenancy": "default"},
            "TagSpecifications": tag_specs(tags, "network-interface"),
            "UserData": user_data(max_pods, taints),
        }
        self.ec2.create_launch_template(
            LaunchTemplateName=name,
            LaunchTemplateData=defaults | data,
            TagSpecifications=tag_specs(tags, "launch-template"),
        )
        return {"LaunchTemplateName": name, "Version": "$Latest"}

    def config(self, *types, zones="abc", template=None):
        overrides = [
            {
                "InstanceType": instance_type,
                "AvailabilityZone": f"us-east-1{zone}",
                "SubnetId": self.subnets[f"us-east-1{zone}"],
                "ImageId": self.image,
                "Priority": 0.096,
            }
            for instance_type in types or ["m5.large"]
            for zone in zones
        ]
        return {"LaunchTemplateSpecification": template or self.template(), "Overrides": overrides}

    def fleet(self, *configs, count=1, market="on-demand", tags=TAGS, **arguments):
        options = {
            "on-demand": {"OnDemandOptions": {"AllocationStrategy": "lowest-price"}},
            "spot": {"SpotOptions": {"AllocationStrategy": "price-capacity-optimized"}},
            "reserved-capacity": {
                "ReservedCapacityOptions": {"ReservationTypes": ["interruptible-capacity-reservation"]}
            },
        }
        return self.ec2.create_fleet(
            Type="instant",
            LaunchTemplateConfigs=list(configs or [self.config()]),
            TargetCapacitySpecification={"TotalTargetCapacity": count, "DefaultTargetCapacityType": market},
            TagSpecifications=tag_specs(tags, "instance", "volume", "fleet"),
            **options.get(market, {}),
            **arguments,
        )

    def launch(self, *configs, **arguments):
        """One instance, as Karpenter reads it back."""
        (instance,) = self.aws.instances(LIVE, InstanceIds=ids_in(self.fleet(*configs, **arguments)))
        return instance

    def reserved_config(self, reservation, **data):
        target = {
            "CapacityReservationPreference": "capacity-reservations-only",
            "CapacityReservationTarget": {"CapacityReservationId": reservation["CapacityReservationId"]},
        }
        template = self.template(CapacityReservationSpecification=target, **data)
        return self.config(
            reservation["InstanceType"], zones=reservation["AvailabilityZone"][-1], template=template
        )

    def reserve(self, count):
        return self.ec2.create_capacity_reservation(
            InstanceType="m5.large",
            InstancePlatform="Linux/UNIX",
            AvailabilityZone="us-east-1b",
            InstanceCount=count,
            InstanceMatchCriteria="targeted",
        )["CapacityReservation"]

    def statuses(self, *filters):
        return self.ec2.describe_instance_status(Filters=list(filters))["InstanceStatuses"]

    def message(self, detail_type):
        """The one event of that type on the interruption queue, which this empties."""
        (event,) = (each for each in self.aws.drain_events("demo") if each["detail-type"] == detail_type)
        assert event["version"] == "0"  # or no parser is chosen
        dt.datetime.strptime(event["time"], "%Y-%m-%dT%H:%M:%S%z")
        return event


def user_data(max_pods, taints):
    kubelet = {
        "config": {"maxPods": max_pods, "registerWithTaints": [*taints, UNREGISTERED]},
        "flags": ['--node-labels="karpenter.sh/do-not-sync-taints=true,team=ml"'],
    }
    spec = {
        "cluster": {"name": "demo"},
        "containerd": {},
        "instance": {"localStorage": {}},
        "kubelet": kubelet,
    }
    config = {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "metadata": {}, "spec": spec}
    return encoded(
        'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="//"\n\n'
        f"--//\nContent-Type: application/node.eks.aws\n\n{yaml.safe_dump(config)}\n--//--\n"
    )


def pages(client, operation, key, **arguments):
    return [item for page in client.get_paginator(operation).paginate(**arguments) for item in page[key]]


@pytest.fixture
def karpenter(kwok, aws):
    kwok.bootstrap("demo")
    return Controller(aws)


def test_start_up_finds_the_cluster_and_its_zones(karpenter, aws):
    cluster = aws.eks.describe_cluster(name="demo")["cluster"]

    assert error_of(aws.ec2.describe_instance_types, DryRun=True)["Code"] == "DryRunOperation"
    assert cluster["endpoint"].startswith("https://")
    assert cluster["kubernetesNetworkConfig"]["serviceIpv4Cidr"]
    assert sorted(karpenter.subnets) == ["us-east-1a", "us-east-1b", "us-east-1c"]
    assert len(karpenter.groups) == 1


def test_every_offered_type_has_a_spot_price_and_an_on_demand_price(aws):
    def on_demand_prices(tenancy, family):
        terms = {
            "regionCode": "us-east-1",
            "serviceCode": "AmazonEC2",
            "preInstalledSw": "NA",
            "operatingSystem": "Linux",
            "capacitystatus": "Used",
            "marketoption": "OnDemand",
            "tenancy": tenancy,
            "productFamily": family,
        }
        filters = [{"Field": field, "Type": "TERM_MATCH", "Value": value} for field, value in terms.items()]
        rows = pages(aws.pricing, "get_products", "PriceList", ServiceCode="AmazonEC2", Filters=filters)
        return {
            product["product"]["attributes"]["instanceType"]: float(dimension["pricePerUnit"]["USD"])
            for product in map(json.loads, rows)
            for term in product["terms"]["OnDemand"].values()
            for dimension in term["priceDimensions"].values()
        }

    shared = on_demand_prices("Shared", "Compute Instance")
    metal = on_demand_prices("Dedicated", "Compute Instance (bare metal)")
    spot = pages(
        aws.ec2,
        "describe_spot_price_history",
        "SpotPriceHistory",
        ProductDescriptions=["Linux/UNIX", "Linux/UNIX (Amazon VPC)"],
        StartTime=dt.datetime.now(dt.timezone.utc),
        PaginationConfig={"PageSize": 2000},
    )
    offerings = pages(
        aws.ec2,
        "describe_instance_type_offerings",
        "InstanceTypeOfferings",
        LocationType="availability-zone",
        PaginationConfig={"PageSize": 1000},
    )

    offered = {(offering["InstanceType"], offering["Location"]) for offering in offerings}
    assert "m5.large" in shared and "m5.metal" in metal  # it wants rows from both queries
    assert {name for name, price in (shared | metal).items() if price > 0} >= {name for name, _ in offered}
    assert {(row["InstanceType"], row["AvailabilityZone"]) for row in spot if row["Timestamp"]} >= offered


def test_validation_passes_with_an_empty_pool_tag_and_no_pods(karpenter, aws):
    tags = TAGS | {"karpenter.sh/nodepool": ""}
    template, subnet = karpenter.template(max_pods=0, tags=tags), karpenter.subnets["us-east-1a"]
    overrides = [{"InstanceType": "m5.large", "SubnetId": subnet}]

    config = {"LaunchTemplateSpecification": template, "Overrides": overrides}
    fleet = error_of(karpenter.fleet, config, tags=tags, DryRun=True)
    run = error_of(
        aws.ec2.run_instances,
        DryRun=True,
        LaunchTemplate=template,
        InstanceType="m5.large",
        MinCount=1,
        MaxCount=1,
        NetworkInterfaces=[{"DeviceIndex": 0, "SubnetId": subnet}],
        TagSpecifications=tag_specs(tags, "instance", "volume", "network-interface"),
    )

    assert fleet["Code"] == run["Code"] == "DryRunOperation"
    assert aws.instances() == []


def test_the_profile_sweep_sees_only_karpenters_own(karpenter, aws):
    swept = aws.iam.list_instance_profiles(PathPrefix=PROFILE_PATH)["InstanceProfiles"]

    assert [profile["InstanceProfileName"] for profile in swept] == [karpenter.profile]
    assert len(aws.iam.list_instance_profiles()["InstanceProfiles"]) == 2


@pytest.mark.parametrize("market", ["on-demand", "spot"])
def test_an_instance_reads_back_without_drift_after_its_template_is_gone(karpenter, aws, market):
    config = karpenter.config()
    fleet = karpenter.fleet(config, market=market)
    aws.ec2.delete_launch_template(
        LaunchTemplateName=config["LaunchTemplateSpecification"]["LaunchTemplateName"]
    )

    (instance,) = aws.instances(LIVE, InstanceIds=ids_in(fleet) * 2)  # its batches repeat ids

    echoed = fleet["Instances"][0]["LaunchTemplateAndOverrides"]["Overrides"]
    assert [group["GroupId"] for group in instance["SecurityGroups"]] == karpenter.groups
    assert instance["ImageId"] == echoed["ImageId"] == karpenter.image
    assert instance["SubnetId"] == echoed["SubnetId"] == karpenter.subnets[echoed["AvailabilityZone"]]
    assert ("SpotInstanceRequestId" in instance) == (market == "spot")
    assert "CapacityReservationId" not in instance


def test_the_node_is_the_one_that_karpenter_predicts(karpenter, kwok):
    taint = {"key": "team", "value": "ml", "effect": "NoSchedule"}
    instance = karpenter.launch(karpenter.config(zones="b", template=karpenter.template(taints=[taint])))

    (node,) = kwok.nodes()

    assert node["spec"]["providerID"] == f"aws:///us-east-1b/{instance['InstanceId']}"
    assert sorted(node["spec"]["taints"], key=lambda each: each["key"]) == [UNREGISTERED, taint]
    assert node["metadata"]["labels"]["node.kubernetes.io/instance-type"] == "m5.large"
    assert node["metadata"]["labels"]["team"] == "ml"
    predicted = {"cpu": "1930m", "memory": "6903Mi", "pods": "29", "ephemeral-storage": "17Gi"}
    assert predicted.items() <= node["status"]["allocatable"].items()


@pytest.mark.parametrize(
    ("instance_type", "resource", "count"),
    [
        ("g5.12xlarge", "nvidia.com/gpu", "4"),
        ("inf1.xlarge", "aws.amazon.com/neuron", "1"),
        ("inf1.xlarge", "aws.amazon.com/neuroncore", "4"),
        ("m5.large", "vpc.amazonaws.com/pod-eni", "9"),
        ("c5n.18xlarge", "vpc.amazonaws.com/efa", "1"),
    ],
)
def test_the_node_has_the_resource_that_initialization_waits_for(
    karpenter, kwok, instance_type, resource, count
):
    kind = {"InterfaceType": "efa", "NetworkCardIndex": 0} if resource.endswith("efa") else {}
    template = karpenter.template(NetworkInterfaces=[{"DeviceIndex": 0, "Groups": karpenter.groups, **kind}])

    karpenter.launch(karpenter.config(instance_type, template=template))

    assert kwok.nodes()[0]["status"]["allocatable"][resource] == count


def test_a_batch_spills_from_the_cheapest_template_to_the_next(karpenter, kwok):
    kwok.set_capacity("c5a.large", 1)
    dear = karpenter.config("c5.large", zones="a", template=karpenter.template(max_pods=11))
    cheap = karpenter.config("c5a.large", zones="a", template=karpenter.template(max_pods=22))

    karpenter.fleet(dear, cheap, count=3)

    assert sorted(node["status"]["capacity"]["pods"] for node in kwok.nodes()) == ["11", "11", "22"]


def test_a_short_answer_names_each_pool_that_ran_out(karpenter, kwok):
    kwok.set_capacity("m5.large", 1)

    fleet = karpenter.fleet(count=5)

    overrides = [error["LaunchTemplateAndOverrides"]["Overrides"] for error in fleet["Errors"]]
    assert len(ids_in(fleet)) == 3
    assert {error["ErrorCode"] for error in fleet["Errors"]} == {"InsufficientInstanceCapacity"}
    assert {o["AvailabilityZone"]: o["SubnetId"] for o in overrides} == karpenter.subnets
    assert {o["InstanceType"] for o in overrides} == {"m5.large"}


def test_a_missing_template_has_the_code_that_makes_karpenter_create_it(karpenter, aws):
    gone = {"LaunchTemplateName": "karpenter.k8s.aws/0", "Version": "$Latest"}

    lookup = error_of(aws.ec2.describe_launch_templates, LaunchTemplateNames=[gone["LaunchTemplateName"]])
    launch = error_of(karpenter.fleet, karpenter.config(template=gone))

    assert lookup["Code"] == launch["Code"] == "InvalidLaunchTemplateName.NotFoundException"


def test_garbage_collection_lists_only_instances_with_all_its_tags(karpenter, aws):
    ours = karpenter.launch()["InstanceId"]
    for absent in ("karpenter.sh/nodepool", "karpenter.k8s.aws/ec2nodeclass", "eks:eks-cluster-name"):
        karpenter.launch(tags={key: value for key, value in TAGS.items() if key != absent})
    aws.ec2.create_tags(Resources=[ours], Tags=tag_list({"Name": "node", "karpenter.sh/nodeclaim": "claim"}))

    listed = aws.instances(
        where("tag-key", "karpenter.sh/nodepool"),
        where("tag-key", "karpenter.k8s.aws/ec2nodeclass"),
        where("tag:eks:eks-cluster-name", "demo"),
        LIVE,
        MaxResults=1000,
    )

    assert [instance["InstanceId"] for instance in listed] == [ours]


def test_termination_is_announced_and_leaves_nothing(karpenter, kwok, aws):
    instance_id = karpenter.launch()["InstanceId"]
    assert aws.ec2.describe_volumes()["Volumes"] and aws.drain_events("demo") and kwok.nodes()

    (change,) = aws.ec2.terminate_instances(InstanceIds=[instance_id])["TerminatingInstances"]

    assert change["CurrentState"]["Name"] in ("shutting-down", "terminated")
    assert aws.instances(LIVE, InstanceIds=[instance_id]) == kwok.nodes() == []
    assert aws.ec2.describe_volumes()["Volumes"] == []
    assert aws.ec2.describe_network_interfaces()["NetworkInterfaces"] == []
    details = [event["detail"] for event in aws.drain_events("demo")]
    assert {"instance-id": instance_id, "state": "terminated"} in details


def test_a_spot_warning_leaves_time_to_drain(karpenter, kwok):
    instance_id = karpenter.launch(market="spot")["InstanceId"]

    kwok.interrupt(instance_id)

    event = karpenter.message("EC2 Spot Instance Interruption Warning")
    assert (event["source"], event["detail"]["instance-id"]) == ("aws.ec2", instance_id)
    assert list(map(instance_id_of, kwok.nodes())) == [instance_id]


def test_a_scheduled_event_comes_by_queue_and_by_status(karpenter, kwok):
    retiring, _ = ids_in(karpenter.fleet(count=2))

    kwok.schedule_event(retiring)

    detail = karpenter.message("AWS Health Event")["detail"]
    assert (detail["service"], detail["eventTypeCategory"]) == ("EC2", "scheduledChange")
    assert detail["affectedEntities"] == [{"entityValue": retiring}]
    (status,) = karpenter.statuses(where("event.code", "instance-stop", "instance-retirement"))
    assert (status["InstanceId"], len(status["Events"])) == (retiring, 1)


@pytest.mark.parametrize(("check", "other"), [("instance", "system"), ("system", "instance")])
def test_an_impairment_can_be_as_old_as_karpenter_wants_it(karpenter, kwok, check, other):
    impaired, _ = ids_in(karpenter.fleet(count=2))

    kwok.impair(impaired, check, since=120)

    (status,) = karpenter.statuses(where(f"{check}-status.status", "impaired"))
    (detail,) = status[f"{check.title()}Status"]["Details"]
    assert (status["InstanceId"], detail["Status"]) == (impaired, "failed")
    assert dt.datetime.now(dt.timezone.utc) - detail["ImpairedSince"] >= dt.timedelta(seconds=120)
    assert karpenter.statuses(where(f"{other}-status.status", "impaired")) == []


def test_a_reserved_instance_reads_back_as_reserved_until_the_reservation_is_full(karpenter):
    reservation = karpenter.reserve(1)
    config = karpenter.reserved_config(reservation)

    instance, second = karpenter.launch(config), karpenter.fleet(config)

    preference = instance["CapacityReservationSpecification"]["CapacityReservationPreference"]
    assert instance["CapacityReservationId"] == reservation["CapacityReservationId"]
    assert preference == "capacity-reservations-only"
    assert [error["ErrorCode"] for error in second["Errors"]] == ["ReservationCapacityExceeded"]


def test_a_capacity_block_shows_in_the_lifecycle(karpenter, aws):
    offerings = aws.ec2.describe_capacity_block_offerings(
        InstanceType="p5.48xlarge", InstanceCount=1, CapacityDurationHours=24
    )
    block = aws.ec2.purchase_capacity_block(
        CapacityBlockOfferingId=offerings["CapacityBlockOfferings"][0]["CapacityBlockOfferingId"],
        InstancePlatform="Linux/UNIX",
    )["CapacityReservation"]
    config = karpenter.reserved_config(block, InstanceMarketOptions={"MarketType": "capacity-block"})

    instance = karpenter.launch(config, market="capacity-block")

    assert instance["InstanceLifecycle"] == block["ReservationType"] == "capacity-block"
    assert instance["CapacityReservationId"] == block["CapacityReservationId"]


def test_taking_back_an_interruptible_reservation_warns_its_instance(karpenter, aws):
    market, source = "interruptible-capacity-reservation", karpenter.reserve(2)["CapacityReservationId"]
    aws.ec2.create_interruptible_capacity_reservation_allocation(
        CapacityReservationId=source, InstanceCount=1
    )
    active = aws.ec2.describe_capacity_reservations(Filters=[where("state", "active")])
    (lent,) = (each for each in active["CapacityReservations"] if each.get("Interruptible"))
    config = karpenter.reserved_config(lent, InstanceMarketOptions={"MarketType": market})
    instance = karpenter.launch(config, market="reserved-capacity")

    aws.ec2.update_interruptible_capacity_reservation_allocation(
        CapacityReservationId=source, TargetInstanceCount=0
    )

    event = karpenter.message("EC2 Capacity Reservation Instance Interruption Warning")
    assert event["detail"]["instance-id"] == instance["InstanceId"]
    assert instance["InstanceLifecycle"] == market


def test_an_instance_in_a_partition_group_has_the_number_that_registration_waits_for(karpenter, aws):
    aws.ec2.create_placement_group(GroupName="racks", Strategy="partition", PartitionCount=3)
    found = aws.ec2.describe_placement_groups(GroupNames=["racks"], Filters=[where("state", "available")])
    placement = {"Tenancy": "default", "GroupId": found["PlacementGroups"][0]["GroupId"]}

    instance = karpenter.launch(karpenter.config(zones="a", template=karpenter.template(Placement=placement)))

    assert instance["Placement"]["PartitionNumber"] in (1, 2, 3)


def test_a_failed_zone_shows_as_a_zonal_shift(karpenter, kwok, aws):
    def shifts():
        arn = aws.eks.describe_cluster(name="demo")["cluster"]["arn"]
        return aws.arc_zonal_shift.get_managed_resource(resourceIdentifier=arn)["zonalShifts"]

    (subnet,) = aws.ec2.describe_subnets(SubnetIds=[karpenter.subnets["us-east-1a"]])["Subnets"]
    assert shifts() == []

    kwok.fail_zone("us-east-1a")

    (shift,) = shifts()
    assert (shift["awayFrom"], shift["appliedStatus"]) == (subnet["AvailabilityZoneId"], "APPLIED")
    assert shift["expiryTime"] > dt.datetime.now(dt.timezone.utc)


def test_a_release_deprecates_the_cached_image_by_karpenters_clock(karpenter, kwok):
    kwok.advance(3600)

    kwok.publish_image("al2023")

    (old,) = karpenter.images(where("image-id", karpenter.image))
    deprecated = dt.datetime.strptime(old["DeprecationTime"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert deprecated <= dt.datetime.now(dt.timezone.utc)
    by_name = karpenter.images(
        where("name", "amazon-eks-node-al2023-x86_64-standard-*"), Owners=["self", "amazon"]
    )
    newest = max(by_name, key=lambda image: image["CreationDate"])
    assert newest["ImageId"] == karpenter.resolve("x86_64/standard") != karpenter.image
