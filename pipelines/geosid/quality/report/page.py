"""The facts as one HTML file, with its styles, scripts and data inside it."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2
import vl_convert
import yaml

from geosid.files import write_atomically
from geosid.quality.report import figures
from geosid.quality.report.facts import gather_facts
from geosid.release.manifest import Manifest
from geosid.release.tables import TableFolder


def write_report(
    target: Path, tables: TableFolder, manifest: Manifest, ancestors: Sequence[Manifest]
) -> None:
    """`tables` holds the release's tables, `checks` among them. `ancestors` is newest first."""
    page = _template().render(gather_facts(tables, manifest, ancestors))
    write_atomically(target, page.encode())


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "count": figures.count,
        "percent": figures.percent,
        "km": figures.km,
    }
    charts = yaml.safe_load(files(__package__).joinpath("charts.yaml").read_text(encoding="utf-8"))
    environment.globals |= {"charts": charts, "vega_bundle": vl_convert.javascript_bundle}
    return environment.get_template("page.html.jinja")
