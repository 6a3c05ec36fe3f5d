"""Questions about all rows at once: what would help most, who has it harder, and why."""

from cfx.auditing.audit import Audit, audit

__all__ = ["Audit", "audit"]
