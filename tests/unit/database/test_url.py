import pytest

from saar_router._database.url import check_database_url, parse_database_url


@pytest.mark.parametrize("scheme", ["postgresql", "postgres", "PostgreSQL", "postgresql+psycopg"])
def test_postgresql_is_read_as_people_write_it(scheme):
    url = parse_database_url(f"{scheme}://saar:p%40ss/w@db:6432/money?sslmode=require\r\n")

    assert (url.drivername, url.password) == ("postgresql+psycopg", "p@ss/w")
    assert (url.host, url.port, url.database) == ("db", 6432, "money")
    assert url.query == {"sslmode": "require"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mysql://saar:hunter2@db/money", "must be sqlite:///FILE or postgresql://"),
        ("host=db password=hunter2", "must be"),
        ("postgresql://saar:hunter2/money", "must be"),
        ("postgresql://saar:a@hunter2@db/money", "%40"),
        ("postgresql://db:5432/money?password=a@hunter2", "%40"),
        ("sqlite://", "must name a file"),
        ("sqlite://saar.db", "must name a file"),
        ("sqlite:///:memory:", "must name a file"),
    ],
)
def test_a_mistake_is_named_without_the_password(text, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        check_database_url(text)
    assert "hunter2" not in str(raised.value)


def test_a_file_that_cannot_be_a_database_is_named_and_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("not a database\n" * 20)

    with pytest.raises(ValueError, match=r"notes\.txt: file is not a database"):
        check_database_url(f"sqlite:///{notes}")
    with pytest.raises(ValueError, match="absent, which is not a folder"):
        check_database_url(f"sqlite:///{tmp_path}/absent/saar.db")
    assert notes.read_text() == "not a database\n" * 20
