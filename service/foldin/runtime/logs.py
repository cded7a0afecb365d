"""Structured logs on standard error."""

import logging
import sys
from typing import Any

import structlog

from foldin.settings import Settings

log = structlog.get_logger("foldin")


def configure_logs(settings: Settings) -> None:
    """Send foldin's and uvicorn's records through one format."""
    stamps: list[Any] = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper(fmt="iso")]
    renderer: Any = (
        structlog.processors.JSONRenderer()
        if settings.log_format == "json"
        else structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler()
    handler.setFormatter(
        formatter(
            foreign_pre_chain=stamps,
            # Plain tracebacks: richer ones print local variables, and with them keys and passwords.
            processors=[formatter.remove_processors_meta, structlog.processors.format_exc_info, renderer],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("foldin").setLevel(logging.INFO)
    structlog.configure([*stamps, formatter.wrap_for_formatter], logger_factory=structlog.stdlib.LoggerFactory())
