"""`hydra/sweeper=study`, cfx's default."""

from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper


class StudySweeper(BasicSweeper):
    def setup(self, *, task_function: Any, **context: Any) -> None:
        super().setup(task_function=task_function, **context)
        self.launch = task_function

    def sweep(self, arguments: list[str]) -> Any:
        from cfx.studies.sweeping import run_sweep

        assert self.config is not None and self.launcher is not None
        return run_sweep(self.launch, self.config, self.launcher, self.max_batch_size)
