"""A small invented timetable, and polls for it."""

from datetime import datetime

from google.protobuf.json_format import ParseDict
from google.transit.gtfs_realtime_pb2 import FeedMessage

from streamapp.domains import load_pack
from streamapp.sources.gtfs.feed import Translator, read_feeds
from tests.sources.reading import readings

GTFS = {
    "agency": "agency_id,agency_name,agency_timezone\nelm,Elm,Europe/Dublin\noak,Oak,Europe/Dublin\n",
    "routes": """\ufeffroute_id,agency_id,route_short_name,route_long_name,route_type
r1,elm,"4""6A",,3
r2,elm,,Night line,705
r3,oak,7,,0
""",
    "trips": """route_id,trip_id,service_id,direction_id
r1,day,week,0
r1,sunday,end,0
r2,night,week,0
r2,owl,week,1
r3,shuttle,week,0
r1,ring,week,1
""",
    "calendar": """service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date
week,1,1,1,1,1,0,0,20250101,20251231
end,0,0,0,0,0,1,1,20250101,20251231
""",
    "calendar_dates": "service_id,date,exception_type\nweek,20250804,2\nend,20250804,1\n",
    "frequencies": "trip_id\nshuttle\n",
    "stops": "stop_id,parent_station\nquay,\nd,quay\nz,quay\n",
    "stop_times": """trip_id,arrival_time,departure_time,stop_id,stop_sequence
day,8:20:00,8:20:00,c,30
day,8:00:00,8:00:00,a,1
day,8:10:00,8:10:00,b,2
day,8:30:00,8:40:00,d,40
sunday,8:00:00,8:00:00,a,1
sunday,8:08:00,8:08:00,b,2
night,23:50:00,23:50:00,a,1
night,,,b,2
night,25:10:00,25:10:00,c,3
owl,26:00:00,26:00:00,c,1
owl,26:30:00,26:30:00,a,2
shuttle,00:00:00,00:00:00,a,1
shuttle,00:05:00,00:05:00,z,2
ring,12:00:00,12:00:00,a,1
ring,12:15:00,12:15:00,b,2
ring,12:30:00,12:30:00,a,3
""",
}


def write_gtfs(folder, **changes):
    """A file that is changed to None is left out."""
    folder.mkdir(exist_ok=True)
    for name, text in (GTFS | changes).items():
        if text is not None:
            (folder / f"{name}.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def at(clock, day="2025-07-14"):
    """On Dublin's summer clock."""
    return int(datetime.fromisoformat(f"{day} {clock}+01:00").timestamp())


def stop(sequence=None, name=None, relation="SCHEDULED", **arrival):
    update = {"stop_sequence": sequence, "stop_id": name, "schedule_relationship": relation}
    return update | {"arrival": arrival or None}


def trip(*stops, own=None, **descriptor):
    descriptor = {"trip_id": "day", "route_id": "r1", "start_date": "20250714"} | descriptor
    return {"trip": descriptor, "stop_time_update": list(stops), "delay": own}


def feed(time, *trips, **alerts):
    entities = [{"id": str(number), "trip_update": update} for number, update in enumerate(trips)]
    entities += [{"id": name, "alert": alert} for name, alert in alerts.items()]
    header = {"gtfs_realtime_version": "2.0", "timestamp": time}
    return ParseDict({"header": header, "entity": entities}, FeedMessage())


def save(path, poll):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(poll if isinstance(poll, bytes) else poll.SerializeToString())
    return path


def translated(place, timetable=None, domain="dublin"):
    pack = load_pack(domain)
    return readings(read_feeds(pack, Translator(pack, pack.name, timetable), [place]))
