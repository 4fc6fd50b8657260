"""Self-contained HTML pages. Every value is escaped, and a page may load nothing from outside."""

import base64
import hashlib

from jinja2 import Environment, PackageLoader, StrictUndefined


def _policy_hash(script: str) -> str:
    """How a Content-Security-Policy names the one script that may run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


_ENVIRONMENT = Environment(
    loader=PackageLoader("unrice.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters["policy_hash"] = _policy_hash


def render(template_name: str, **values: object) -> str:
    """The page's text, to be saved as UTF-8."""
    page = _ENVIRONMENT.get_template(template_name).render(values)
    return page.encode(errors="replace").decode()  # a file's name need not be valid Unicode
