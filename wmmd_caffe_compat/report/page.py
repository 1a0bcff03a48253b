"""A report: one HTML page that needs no other file, made from metrics.jsonl alone."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.solver.folder import METRICS, read_metrics

from .charts import Records, class_colour, drawn_chart, result_charts, training_charts
from .collapse import collapse_warning


def report_page(folder: Path) -> str:
    from jinja2 import Environment, TemplateError

    path = folder / METRICS
    require(path.is_file(), f"{folder}: has no {METRICS}; give the folder of a run (its --out)")
    pages = Environment(autoescape=True, trim_blocks=True, keep_trailing_newline=True)
    pages.filters["percent"] = "{:.1%}".format
    page = pages.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    records: Records = {}
    try:
        for record in read_metrics(path):
            records.setdefault(record["kind"], []).append(record)
        return page.render(_contents(records))
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, TemplateError) as error:
        raise InputError(f"{path}: it is damaged ({error!r})") from None


def _contents(records: Records) -> dict[str, Any]:
    start, summary = records["start"][-1], records.get("summary", [{}])[-1]
    facts = [f"seed {start['seed']}"]
    if "findings" in records:
        contents = found = records["findings"][-1]
        contents["title"] = f"Adapting {found['source']} to {found['target']}"
        contents["colours"] = [class_colour(number) for number in range(len(found["classes"]))]
    else:
        last = max(record["iteration"] for kind in records.values() for record in kind)
        facts.insert(0, f"{last:,} iterations" + ("" if summary else " (unfinished)"))
        witnessed = summary.get("true_prior") or records.get("witness", [{}])[-1].get("proportions")
        warning = collapse_warning(summary.get("estimated_prior") or [], witnessed)
        contents = {"title": start["net"] or "Training run", "warnings": [warning] * bool(warning)}
    if summary.get("accuracy") is not None:
        facts.insert(0, f"Target accuracy {summary['accuracy']:.1%}")
    charts = {"results": result_charts(records, summary), "curves": training_charts(records)}
    for part, chosen in charts.items():
        contents[part] = [(x.title, x.meaning, drawn_chart(x.draw)) for x in chosen]
    return contents | {"facts": facts}
