"""The retention methods. A line here offers one everywhere, and enrols it in the contract tests."""

from typing import TYPE_CHECKING

from habitcast.core.registry import Entry, Registry

if TYPE_CHECKING:
    from habitcast.retention.methods.protocol import Method

METHODS: "Registry[Method]" = Registry(
    __name__,
    {
        "habit": Entry("habit.method:Habit"),
        "wsdm": Entry("wsdm.method:Wsdm", "wsdm"),
        "last-week": Entry("rules:LastWeek", rule=True),
        "four-weeks": Entry("rules:FourWeeks", rule=True),
        "lookup": Entry("lookup:Lookup", rule=True),
    },
)
