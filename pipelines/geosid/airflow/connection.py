"""Finding the Spark connection. Airflow reports every failed look-up as "not found"."""

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from geosid.core.config import Settings
from geosid.core.config.platform import AirflowSettings
from geosid.core.digests import digest
from geosid.core.errors import GeosidError
from geosid.storage.store import open_store, read_line


def find_connection(name: str, settings: Settings) -> Connection:
    """`spark.master` stands in if none is named, or if the default one has never existed."""
    stand_in = Connection(conn_id=name, conn_type="spark", host=settings.spark.master)
    if not name:
        return stand_in
    work, marker = open_store(str(settings.work)), f"connections/{digest(name)}"
    was_found = read_line(work, marker) is not None
    try:
        connection: Connection = Connection.get(name)
    except AirflowNotFoundException:
        is_named = "connection" in settings.airflow.model_fields_set
        if was_found or is_named or name != AirflowSettings().connection or _is_unanswered(name):
            raise GeosidError(
                f"Airflow did not give the connection {name}, so the job was not submitted.",
                "Check that it exists and that the secrets back end answers. "
                'To use spark.master instead, set airflow.connection = "".',
            ) from None
        return stand_in
    if not was_found:
        work.write(marker, name.encode())
    return connection


def _is_unanswered(name: str) -> bool:
    """Whether a secrets back end fails to say that there is no such connection."""
    from airflow.sdk.execution_time.supervisor import ensure_secrets_backend_loaded

    try:
        return any(each.get_connection(conn_id=name) for each in ensure_secrets_backend_loaded())
    except Exception:
        return True
