import io
import tarfile

import pytest

from router.chart_library.fetch import FILES, FetchError, is_present, unpack


def test_a_tarball_with_other_contents_leaves_nothing(tmp_path):
    with tarfile.open(tmp_path / "uplot.tgz", "w:gz") as archive:
        for name in FILES:
            member = tarfile.TarInfo(f"package/{name}")
            member.size = 5
            archive.addfile(member, io.BytesIO(b"other"))

    with pytest.raises(FetchError, match="does not have the pinned hash"):
        unpack(tmp_path / "uplot.tgz", tmp_path / "uplot")
    assert not (tmp_path / "uplot").exists()


def test_a_file_that_is_no_tarball_is_named(tmp_path):
    (tmp_path / "uplot.tgz").write_text("<html>Sign in to the proxy</html>")

    with pytest.raises(FetchError, match=r"uplot\.tgz is not uplot@"):
        unpack(tmp_path / "uplot.tgz", tmp_path / "uplot")
    assert not is_present(tmp_path / "uplot")
