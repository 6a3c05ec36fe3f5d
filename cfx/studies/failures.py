"""A Hydra callback. Left to itself, Hydra prints a failed job's overrides, passwords included."""

import sys
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback

from cfx.errors import CfxError
from cfx.terminal import complain


class OneLineFailures(Callback):
    """Hydra notifies it last, so users' own callbacks have seen the job as it was."""

    def on_job_end(self, config: Any, job_return: JobReturn, **_: Any) -> None:
        if job_return.status == JobStatus.FAILED:
            job_return.overrides = [its.partition("=")[0] for its in job_return.overrides or ()]

    def on_run_end(self, config: Any, **details: Any) -> None:
        if isinstance(error := details["job_return"]._return_value, CfxError):
            complain(f"Error: {error}")
            sys.exit(1)
