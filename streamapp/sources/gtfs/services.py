"""The days on which a timetable's services run."""

from datetime import date

from streamapp.sources.gtfs.tables import Folder, extra_table

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ADDED = "1"


class Services:
    def __init__(self, folder: Folder) -> None:
        weeks = extra_table(folder, "calendar.txt", ["service_id", "start_date", "end_date"], _WEEKDAYS)
        days = extra_table(folder, "calendar_dates.txt", ["service_id", "date", "exception_type"])
        self._weeks = {service: rest for service, *rest in weeks.iter_rows()}
        self._exceptions: dict[tuple[str, str], bool] = {
            (service, day): kind == _ADDED for service, day, kind in days.iter_rows()
        }

    def may_run(self, service: str, day: date) -> bool:
        """Without any calendar, every service may."""
        spelled = f"{day:%Y%m%d}"
        if (service, spelled) in self._exceptions:
            return self._exceptions[service, spelled]
        if service not in self._weeks:
            return not (self._weeks or self._exceptions)
        first, last, *weekdays = self._weeks[service]
        return bool(first <= spelled <= last and weekdays[day.weekday()] == "1")
