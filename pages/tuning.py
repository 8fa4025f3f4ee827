"""The search: its history and budgets, what mattered, the finalists and the plan."""

from spms.report.results import Results
from spms.report.sections import training
from spms.ui import show
from spms.ui.shell import page, url_choice

view = page("Tuning")
results = Results(view.workspace, view.require_round())
if results.round.tuning:
    show.sections(training.search(results), view=view)
    if len(models := results.settings["model"].unique()):
        model = url_choice("Model", models, key="model", format_func=results.terms.name, width=280)
        show.sections(training.settings(results, model), view=view)
    show.sections(training.plan(results), view=view)
view.require_read()
