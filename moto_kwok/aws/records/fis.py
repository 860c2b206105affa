"""FIS templates and experiments. The rules of a running action are stored with all the others."""

from moto.fis.models import ExperimentTemplate, FISBackend, fis_backends

from moto_kwok.aws.fis.experiments import RECORD, Experiment, Experiments
from moto_kwok.aws.records.fields import Fields, Json
from moto_kwok.aws.records.kind import Kind, scope_of

_TEMPLATE = Fields(
    """Id ClientToken Description StopConditions Targets Actions RoleArn LogConfiguration ExperimentOptions
    ExperimentReportConfiguration CreationTime LastUpdateTime"""
)


def _build_template(fis: FISBackend, template_id: str, record: Json) -> ExperimentTemplate:
    arguments = {path: record[name] for name, path in _TEMPLATE.paths.items()}
    template = ExperimentTemplate(fis.account_id, fis.region_name, **arguments)
    fis.tag_resource(template.arn, record["Tags"])
    return template


TEMPLATES = Kind[FISBackend, ExperimentTemplate](
    "ExperimentTemplate",
    fis_backends,
    table=lambda fis: fis.experiment_templates,
    build=_build_template,
    fields=_TEMPLATE,
    dump=lambda fis, template: {"Tags": fis.list_tags_for_resource(template.arn)},
)


def _build_experiment(fis: FISBackend, experiment_id: str, record: Json) -> Experiment:
    experiment = Experiment(scope_of(fis), record["Document"], "")
    fis.tag_resource(experiment.document["arn"], record["Tags"])
    for name, deadline in record["Due"].items():
        experiment.schedule(name, deadline)
    return experiment


EXPERIMENTS = Kind[FISBackend, Experiment](
    RECORD,
    fis_backends,
    table=lambda fis: scope_of(fis)[Experiments],
    build=_build_experiment,
    fields=Fields("Document ClientToken Resolved RuleIds"),
    dump=lambda fis, experiment: {
        "Tags": fis.list_tags_for_resource(experiment.document["arn"]),
        "Due": experiment.scope.timers.pending(experiment),
    },
)
