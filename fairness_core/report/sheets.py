"""A report as flat tables, named as the workbook's sheets and with report.json's field names."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fairness_core.monitoring.shift_and_trend_results import PrevalenceShift, Trend
from fairness_core.proxy.diagnostics import Calibration
from fairness_core.redlining_results import RedliningResult
from fairness_core.regression_results import RegressionTable
from fairness_core.remedies.search_and_survey_results import DISLOCATION, Alternative, Alternatives
from fairness_core.report.model import Report
from fairness_core.report.prose.regression import fits
from fairness_core.report.prose.remedies import Remedy
from fairness_core.report.prose.summary import summarize
from fairness_core.report.prose.text import joined, listed
from fairness_core.report.prose.wording import DISCLAIMER, VERDICTS, heading
from fairness_core.results import Bounds, Result

Sheet = list[dict[str, Any]]
_NESTED = ("why", "spread")


def sheets(report: Report, trend: Trend | None = None) -> dict[str, Sheet]:
    """The tables that have rows."""
    bounds = report.bounds or Bounds(draws=0)
    calibration = report.calibration or Calibration(held_out=[], checks=[])
    yardstick = report.true_rates.yardstick
    calibrated = {f"held-out {names.part}": names.groups for names in calibration.held_out}
    calibrated["reported groups"] = calibration.reported
    tables = {
        "Summary": _summary(report, trend),
        "Findings": rows_of(report.findings),
        "Estimates": rows_of(report.estimates),
        **regression_sheets(report),
        "Drivers": rows_of(report.drivers.parts),
        "Cutoffs": [r for c in report.cutoffs for r in rows_of(c.estimates, cutoff=c.cutoff)],
        "Score calibration": rows_of(report.scores.curve if report.scores else []),
        "Features": rows_of(report.drivers.features),
        "Officers": rows_of(report.officers.gaps if report.officers else []),
        "Officer split": rows_of(report.officers.splits if report.officers else []),
        "Places": rows_of(report.places.estimates if report.places else []),
        **(redlining_sheets(report.redlining) if report.redlining else {}),
        "Loss deciles": rows_of(report.losses.deciles if report.losses else []),
        "Rating factors": _wide(report.losses.factors if report.losses else []),
        "Segments": rows_of(report.segments),
        "Segment findings": _by_segment(report, "findings"),
        "Segment estimates": _by_segment(report, "estimates"),
        "Segment checks": _by_segment(report, "checks"),
        "Bounds": rows_of(bounds.pairs),
        "Model fit": rows_of(bounds.groups),
        "Distributions": [
            {"group": fit.group, "level": level, "low": low, "mean": mean, "up": up}
            for fit in bounds.groups
            for level, low, mean, up in zip(
                bounds.levels, fit.quantiles_low, fit.quantiles, fit.quantiles_up, strict=False
            )
        ],
        "Residuals": [r for fit in bounds.groups for r in rows_of(fit.residuals, group=fit.group)],
        "Shift": rows_of((report.shift or PrevalenceShift()).tests),
        "Hindsight": rows_of(report.true_rates.hindsight),
        "Yardstick": rows_of(yardstick.groups, **rows_of([yardstick])[0]) if yardstick else [],
        "Calibration": [
            r for on, groups in calibrated.items() for r in rows_of(groups, against=on)
        ],
        "Reliability": [
            row
            for on, groups in calibrated.items()
            for each in groups
            for row in rows_of(each.curve, against=on, group=each.group)
        ],
        "Proxy": _flat(
            report, {"proxy": True, "calibration": {"unlisted_share", "implied_shares"}}
        ),
        "Checks": rows_of(report.checks),
        "Check figures": [
            {"check": check.name, "figure": name, "value": value}
            for check in report.checks
            for name, value in check.figures.items()
        ],
        "Rows": _flat(report, {"rows", "records"}),
        "Set aside": rows_of(report.set_aside.groups if report.set_aside else []),
        "Settings": _flat(report, {"settings"}),
        "Provenance": _flat(
            report, {"format", "audit", "period", "question", "provenance", "training"}
        ),
    }
    for remedy in report.remedies:
        tables |= remedy_sheets(remedy)
    return {name: rows for name, rows in tables.items() if rows}


def rows_of(results: Iterable[Result], **origin: object) -> Sheet:
    """One row for each result, without the fields that are tables themselves."""
    rows = ({k: " ".join(v) if k == "rules" else v for k, v in result} for result in results)
    return [
        origin
        | {k: v for k, v in row.items() if not isinstance(v, list | dict) and k not in _NESTED}
        for row in rows
    ]


def regression_sheets(report: Report) -> dict[str, Sheet]:
    """Every term of every fit, the fits themselves, and the sensitivity to an omitted factor."""
    titled = fits(report).items()
    return {
        "Regression": [row for title, fit in titled for row in rows_of(fit.terms, step=title)],
        "Regression fit": [
            {"step": title}
            | fit.model_dump(include=set(RegressionTable.model_fields) - {"terms", "why"})
            | {key: "; ".join(getattr(fit, key)) for key in ("features", "separating", "absorbed")}
            for title, fit in titled
        ],
        "Sensitivity": rows_of(report.sensitivity),
        "Sensitivity benchmarks": [
            row for each in report.sensitivity for row in rows_of(each.benchmarks, group=each.group)
        ],
    }


def _by_segment(report: Report, table: str) -> Sheet:
    return [
        row
        for segment in report.segments
        for row in rows_of(getattr(segment, table), column=segment.column, value=segment.value)
    ]


def _flat(report: Report, fields: Any) -> Sheet:
    content = report.model_dump(mode="json", include=fields, exclude_none=True)
    return [{"field": name, "value": value} for name, value in leaves(content)]


def leaves(node: object, *path: str) -> Iterator[tuple[str, object]]:
    """Every plain value in nested tables and lists, under its dotted name."""
    if isinstance(node, Mapping):
        for key, child in node.items():
            yield from leaves(child, *path, key)
    elif isinstance(node, list):
        yield from ((".".join(path), child) for child in node)
    else:
        yield ".".join(path), node


def _summary(report: Report, trend: Trend | None) -> Sheet:
    summary = summarize(report, trend)
    rows = [
        ("Audit", "", f"{heading(report)}. {summary.scope}"),
        ("Result", "", f"{summary.headline}. {summary.qualifier}".strip()),
        *(("Caution", "", caution) for caution in summary.cautions),
        *(("Also seen", "", note) for note in summary.also.values()),
        *((summary.since, "", change) for change in summary.changes),
    ]
    for group in summary.groups:
        text = joined(group.told, f"Next: {group.action}")
        rows.append((listed(group.names), group.status, text))
        rows += [
            (f"{group.names[0]}: {line.question}", VERDICTS[line.verdict], line.statement)
            for line in group.lines
        ]
    rows += [(f"“{term}” means", "", meaning) for term, meaning in summary.terms.items()]
    rows.append(("Limits", "", DISCLAIMER))
    return [dict(zip(("topic", "verdict", "text"), row, strict=True)) for row in rows]


def redlining_sheets(result: RedliningResult) -> dict[str, Sheet]:
    """The tables of a comparison with peers that have rows."""
    about = result.model_dump(mode="json", exclude={"markets", "other_tracts", "maps"})
    tables = {
        "Redlining": rows_of(result.markets),
        "Redlining, other tracts": rows_of(result.other_tracts),
        "Redlining scope": [{"field": name, "value": value} for name, value in leaves(about)],
    }
    return {name: rows for name, rows in tables.items() if rows}


def remedy_sheets(result: Remedy) -> dict[str, Sheet]:
    """The tables of a search for alternatives, or of a survey's plan, that have rows."""
    if isinstance(result, Alternatives):
        tested = [result.baseline, *result.alternatives]
        tables = {"Alternatives": _wide(tested), "Searched": _wide(result.searched)}
        tables |= _search_details(result)
        apart = {"baseline", "alternatives", "searched"}
    else:
        tables = {"Precision": rows_of(result.precision), "Disclosure": rows_of(result.disclosure)}
        apart = {"precision", "disclosure"}
    summary = leaves(result.model_dump(mode="json", exclude=apart))
    title = "Search" if isinstance(result, Alternatives) else "Survey"
    tables = {title: [{"field": name, "value": value} for name, value in summary], **tables}
    return {name: rows for name, rows in tables.items() if rows}


def _search_details(result: Alternatives) -> dict[str, Sheet]:
    """The lists within each rule's figures, as tables of their own."""
    tables: dict[str, Sheet] = {"Gain by step": [], "Dislocation": [], "Lift": []}
    tables["Loss ratios by factor"] = []
    for each in result.baseline, *result.alternatives:
        for part in each.parts if isinstance(each, Alternative) else ():
            tables["Gain by step"] += [
                {"name": each.name, "step to": part.recipe.name, "group": group, **dict(change)}
                for group, change in part.disparity_change.items()
            ]
        if costs := each.costs:
            bands = zip((None, *DISLOCATION), (*DISLOCATION, None), costs.dislocation, strict=False)
            tables["Dislocation"] += [
                {"name": each.name, "from": low, "below": high, "share": share}
                for low, high, share in bands
            ]
            tables["Lift"] += rows_of(costs.lift, name=each.name)
            tables["Loss ratios by factor"] += rows_of(costs.loss_ratios, name=each.name)
    return tables


def _wide(results: Iterable[Result]) -> Sheet:
    """One row for each, with a column for every nested figure. A list's items share one cell."""
    rows: Sheet = []
    apart: Any = {"rule": True, "parts": True, "costs": {"lift", "loss_ratios", "dislocation"}}
    for result in results:
        row: dict[str, Any] = {}
        rows.append(row)
        for name, value in leaves(result.model_dump(mode="json", exclude=apart)):
            row[name] = f"{row[name]}, {value}" if name in row else value
    return rows
