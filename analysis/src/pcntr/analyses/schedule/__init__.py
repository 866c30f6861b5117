"""How an exchange's traffic reached its targets over time, and in which order the origins visited them."""

from pcntr.analyses.schedule.result import Schedule, ScheduleDigest, schedule, site_classes

__all__ = ["Schedule", "ScheduleDigest", "schedule", "site_classes"]
