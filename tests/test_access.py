"""Who may connect: the bind address, passwords, LDAP and TLS."""

import shutil
import socket
import subprocess

import pytest
import requests
from TCLIService import ttypes

from programs import beeline, run, skep, skepline
from server import HOST, Server
from wire import Wire, eventually

DOORS = ["", ";auth=noSasl", ";transportMode=http"]
SECRET = "s3cret: 雪"


def who(url, user, password, status=0):
    flags = ["--silent", "--outputformat=csv2", "--showHeader=false", "-e", "SELECT current_user()"]
    result = skepline(url, "-n", user, "-p", password, *flags, status=status)
    return (result.stdout + result.stderr).strip()


@pytest.fixture
def guarded(tmp_path, monkeypatch):
    monkeypatch.setenv("SKEP_LOG", "skep=trace")
    for user in ("ann", "bo"):
        skep("user", "add", user, "--data-dir", tmp_path / "data", stdin=f"{SECRET}{user}\n")
    with Server(tmp_path, "--auth", "file") as server:
        yield server


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext basicConstraints=CA:FALSE".split()
    run(*request, "-addext", "subjectAltName=DNS:localhost", "-keyout", folder / "key", "-out", folder / "cert")
    return folder


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--bind", "0.0.0.0"], "choose who may log in"),
        (["--auth", "file"], "skep user add"),
        (["--auth", "ldap"], "--ldap-url"),
        (["--password-file", "passwords"], "needs --auth file"),
    ],
)
def test_an_unsafe_server_does_not_start(tmp_path, flags, reason):
    assert reason in skep("serve", "--port", "0", "--data-dir", tmp_path, *flags, status=1).stderr


def test_secrets_may_not_lie_where_clients_can_reach(tmp_path):
    file = ["--password-file", tmp_path / "passwords"]
    skep("user", "add", "ann", *file, stdin="x\n")
    flags = ["--port", "0", "--data-dir", tmp_path / "data", "--local-root", tmp_path, "--auth", "file", *file]
    assert "Clients could reach" in skep("serve", *flags, status=1).stderr


def test_every_door_asks_for_the_password(guarded):
    for door in DOORS:
        assert who(guarded.url + door, "ann", SECRET + "ann") == "ann"
        wrong = {who(guarded.url + door, user, SECRET + "bo", status=2) for user in ("ann", "nobody")}
        assert len(wrong) == 1 and ("Error validating the login" in str(wrong) or "401" in str(wrong))
    assert "proxy privilege" in who(guarded.url + ";hive.server2.proxy.user=bo", "ann", SECRET + "ann", status=2)
    passwords = guarded.data / "passwords"
    assert "refused a login" in guarded.log.read_text()
    assert "s3cret" not in guarded.log.read_text() + passwords.read_text()
    assert passwords.stat().st_mode & 0o777 == 0o600


def test_a_removed_user_is_out_at_once(guarded):
    assert who(guarded.url, "ann", SECRET + "ann") == "ann"
    skep("user", "remove", "ann", "--data-dir", guarded.data)
    who(guarded.url, "ann", SECRET + "ann", status=2)
    assert skep("user", "list", "--data-dir", guarded.data).stdout == "bo\n"


def test_handles_belong_to_their_user(guarded):
    def connect(user):
        return guarded.connect(username=user, password=SECRET + user, auth="LDAP")

    with connect("ann") as ann, connect("bo") as bo:
        operation = Wire(ann).execute("SELECT 1")
        assert "Invalid OperationHandle" in Wire(bo).fetch(operation).status.errorMessage
        assert "Invalid SessionHandle" in Wire(bo, ann.sessionHandle).submit("SELECT 1").status.errorMessage
        assert bo.client.CloseSession(ttypes.TCloseSessionReq(ann.sessionHandle)).status.statusCode == 3
        assert Wire(ann).rows(operation) == [(1,)]


def test_without_authentication_any_usable_name_passes(server):
    assert who(server.url + ";hive.server2.proxy.user=bo", "ann", "x") == "bo"
    assert "A user name has" in who(server.url, "../ann", "x", status=2)


@pytest.fixture
def directory(tmp_path, certificate, scheme):
    """The URL of a real slapd that knows one user."""
    slapd = shutil.which("slapd") or "/usr/sbin/slapd"
    (tmp_path / "slapd.conf").write_text(
        "include /etc/ldap/schema/core.schema\nmoduleload back_mdb\nallow bind_anon_dn\n"
        f"TLSCertificateFile {certificate}/cert\nTLSCertificateKeyFile {certificate}/key\n"
        f"database mdb\nsuffix o=test\ndirectory {tmp_path}\n"
    )
    entries = (
        "dn: o=test\nobjectClass: organization\n\ndn: cn=ann,o=test\nobjectClass: person\nsn: A\nuserPassword: pw\n"
    )
    run(slapd, "-T", "add", "-f", tmp_path / "slapd.conf", stdin=entries)
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    url, log = f"{scheme}://{HOST}:{port}", tmp_path / "slapd.log"
    with log.open("w") as output:
        process = subprocess.Popen([slapd, "-d", "none", "-h", url, "-f", tmp_path / "slapd.conf"], stderr=output)
    try:
        eventually(lambda: "slapd starting" in log.read_text())
        yield url, process
    finally:
        process.kill()
        process.wait()


@pytest.mark.skipif(not shutil.which("slapd", path="/usr/sbin"), reason="slapd is not installed")
@pytest.mark.parametrize("scheme", ["ldaps"])
def test_ldaps_checks_the_directorys_certificate(tmp_path, directory, certificate, monkeypatch):
    by_address, _ = directory
    by_name = by_address.replace(HOST, "localhost")

    def serve(url):
        return Server(tmp_path, "--auth", "ldap", "--ldap-url", url, "--ldap-user-dn", "cn=%s,o=test")

    with serve(by_name) as server:
        who(server.url, "ann", "pw", status=2)
        assert "invalid peer certificate" in server.log.read_text()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate / "cert"))
    with serve(by_address) as server:
        who(server.url, "ann", "pw", status=2)
        assert "not valid for name" in server.log.read_text()
    with serve(by_name) as server:
        assert who(server.url, "ann", "pw") == "ann"
        who(server.url, "ann", "wrong", status=2)


@pytest.mark.skipif(not shutil.which("slapd", path="/usr/sbin"), reason="slapd is not installed")
@pytest.mark.parametrize("scheme", ["ldap"])
def test_ldap(tmp_path, directory):
    url, slapd = directory
    with Server(tmp_path, "--auth", "ldap", "--ldap-url", url, "--ldap-user-dn", "cn=%s,o=test") as server:
        for door in DOORS:
            assert who(server.url + door, "ann", "pw") == "ann"
            who(server.url + door, "ann", "wrong", status=2)
        # The directory itself would take this for an anonymous bind, and let it pass.
        with socket.create_connection((HOST, server.port)) as connection:
            connection.sendall(b"\x01\0\0\0\x05PLAIN\x05\0\0\0\x05\0ann\0")
            assert connection.makefile("rb").read().endswith(b"Error validating the login")
        slapd.kill()
        who(server.url, "bo", "pw", status=2)
        assert "cannot check a login" in server.log.read_text()


def test_the_web_port_asks_for_the_same_passwords(guarded):
    ann, bo = ((user.encode(), f"{SECRET}{user}".encode()) for user in ("ann", "bo"))
    for path in ("/", "/metrics", "/api/databases", "/api/preview/x", "/webhdfs/v1/?op=LISTSTATUS&user.name=ann"):
        for login in (None, ("ann", "wrong")):
            assert requests.get(guarded.web + path, auth=login).status_code == 401
    assert requests.get(guarded.web + "/health").json() == {"status": "ok"}
    home = guarded.web + "/webhdfs/v1/?op=GETHOMEDIRECTORY"
    assert requests.get(home, auth=ann).json() == {"Path": "/user/ann"}
    assert [requests.get(f"{home}&{name}=bo", auth=ann).status_code for name in ("user.name", "doas")] == [403, 403]

    api = guarded.web + "/api"
    session = requests.post(f"{api}/sessions", auth=ann).json()["session"]
    started = requests.post(f"{api}/sessions/{session}", "SELECT current_user()", auth=ann).json()
    assert requests.get(f"{api}/results/{started['result']}", auth=ann).json()["rows"] == [["ann"]]
    assert [it["id"] for it in requests.get(f"{api}/queries", auth=ann).json()["queries"]] == [started["id"]]
    seen = requests.get(f"{api}/queries", auth=bo).json()
    assert seen["queries"] == seen["sessions"] == []
    assert requests.get(f"{api}/queries/{started['id']}", auth=bo).status_code == 404
    assert requests.post(f"{api}/queries/{started['id']}/cancel", auth=bo).status_code == 404
    assert "another user's" in requests.get(f"{api}/results/{started['result']}/csv", auth=bo).text
    assert "another user's" in requests.post(f"{api}/sessions/{session}", "SELECT 1", auth=bo).text


def test_the_web_port_has_tls_too(tmp_path, certificate):
    with Server(tmp_path, "--tls-cert", certificate / "cert", "--tls-key", certificate / "key") as server:
        url = server.web.replace(HOST, "localhost") + "/webhdfs/v1/f?op=CREATE"
        assert url.startswith("https://")
        assert requests.put(url, b"x", verify=certificate / "cert").headers["Location"].startswith("swebhdfs://")
        with pytest.raises(requests.ConnectionError):
            requests.get(url.replace("https", "http"))


def test_tls(tmp_path, certificate):
    with Server(tmp_path, "--tls-cert", certificate / "cert", "--tls-key", certificate / "key") as server:
        url = f"jdbc:hive2://localhost:{server.port}/;ssl=true"
        trust = f";sslTrustStore={certificate / 'cert'}"
        for door in DOORS:
            assert who(url + trust + door, "ann", "x") == "ann"
            who(server.url + door, "ann", "x", status=2)
        assert "needs TLS" in who(server.url, "ann", "x", status=2)
        assert "certificate" in who(url, "ann", "x", status=2)
        assert "not valid for name" in who(server.url + ";ssl=true" + trust, "ann", "x", status=2)


@pytest.mark.skipif(not shutil.which("java"), reason="Java is not installed")
def test_jdbc_with_tls_and_a_password(tmp_path, certificate):
    store = ["-keystore", tmp_path / "trust.jks", "-storepass", "changeit"]
    run("keytool", "-importcert", "-noprompt", "-file", certificate / "cert", *store)
    skep("user", "add", "ann", "--data-dir", tmp_path / "data", stdin="pw\n")
    with Server(tmp_path, "--auth", "file", "--tls-cert", certificate / "cert", "--tls-key", certificate / "key") as it:
        url = f"jdbc:hive2://localhost:{it.port}/;ssl=true;sslTrustStore={store[1]};trustStorePassword=changeit"
        assert "| ann " in beeline(url, tmp_path, "-n", "ann", "-p", "pw", "-e", "SELECT current_user();").stdout
