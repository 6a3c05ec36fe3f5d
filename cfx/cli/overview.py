"""What `cfx --help` prints. Hydra would take seconds to list the groups."""

from cfx.studies.hydra_setup import choices_by_group

OVERVIEW = """\
Counterfactual explanations: the least that would have to change for a model to decide otherwise.

examples:
  cfx                                          explain German credit applicants
  cfx generator=glt generator.l=5              choose from a group, and set one of its options
  cfx -m generator=glt generator.l=3,5,7       a sweep; hydra/launcher=joblib uses every core
  cfx experiment=gp_vs_rf                      a study; add resume=true to run only what is missing
  cfx dataset=file dataset.path=loans.csv dataset.outcome=status \\
      model=saved model.path=model.joblib queries.path=applicants.csv \\
      target=approved 'constraints.fixed=[sex]' out=advice.csv

commands (each has --help):
  cfx draft dataset=file …                     constraints and labels for your table, to correct
  cfx audit 'audit.by=[age]'                   what helps most, who has it harder, and why
  cfx recheck sent.cfx model=saved …           which advice still holds for a new model
  cfx serve                                    an HTTP endpoint and a what-if page
  cfx compare [STUDY]                          tables, tests and plots of a sweep
  cfx ui                                       the MLflow UI
  cfx benchmark                                speed and closeness beside other tools
  cfx compile                                  compile the searches ahead of their first use

groups:
{groups}

main options (--cfg job lists all, and --hydra-help lists Hydra's flags):
  k, seed, target, queries.n, queries.path, budget.seconds, out, report, n_jobs, resume"""


def overview() -> str:
    groups = (f"  {group}: {', '.join(names)}" for group, names in choices_by_group().items())
    return OVERVIEW.format(groups="\n".join(groups))
