import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hive.service.rpc.thrift.*;
import org.apache.thrift.TApplicationException;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.transport.*;

/**
 * Makes the calls that Hive JDBC 3.1 and 4 make, and asserts what they rely on. The Thrift classes are Hive 4's, so an
 * answer that lacks a required field fails here as it would there. Arguments: nosasl or http, a host, a port,
 * a database, and a query that takes long.
 */
public class NewerDrivers {
  static final String FETCH_SIZE = "hive.server2.thrift.resultset.default.fetch.size";
  static String[] arguments;

  final TCLIService.Client client;
  final TOpenSessionResp opened;
  final TSessionHandle session;

  NewerDrivers(Map<String, String> settings) throws Exception {
    TTransport transport = new TSocket(arguments[1], Integer.parseInt(arguments[2]));
    if (arguments[0].equals("http")) {
      THttpClient http = new THttpClient("http://" + arguments[1] + ":" + arguments[2] + "/cliservice");
      // The driver sends its password with every call until it is given a cookie, and any cookies of the URL.
      http.setCustomHeaders(Map.of("Authorization", "Basic YW5uOng=", "X-XSRF-HEADER", "true", "X-CSRF-TOKEN", "true",
          "X-Request-ID", "HIVE_NO_SESSION_000000000001", "Cookie", "route=a"));
      transport = http;
    }
    transport.open();
    client = new TCLIService.Client(new TBinaryProtocol(transport));
    TOpenSessionReq request = new TOpenSessionReq();
    request.setUsername("ann");
    request.setConfiguration(new HashMap<>(settings));
    request.putToConfiguration("use:database", arguments[3]);
    opened = client.OpenSession(request);
    succeeds(opened.getStatus());
    same(TProtocolVersion.HIVE_CLI_SERVICE_PROTOCOL_V10, opened.getServerProtocolVersion());
    session = opened.getSessionHandle();
  }

  public static void main(String[] given) throws Exception {
    arguments = given;
    NewerDrivers three = new NewerDrivers(Map.of("set:hiveconf:" + FETCH_SIZE, "5000", "set:hivevar:wmapp", "report",
        "set:hiveconf:hive.default.nulls.last", "false"));
    same(Map.of(FETCH_SIZE, "5000", "hive.default.nulls.last", "false"), three.opened.getConfiguration());
    NewerDrivers four = new NewerDrivers(Map.of());
    same(Map.of(FETCH_SIZE, "1000", "hive.default.nulls.last", "true"), four.opened.getConfiguration());
    four.describeServer();
    four.countUpdates();
    four.describeColumns();
    // Without SASL a connection has no user, so a handle works only on its own.
    four.fetchBeside(arguments[0].equals("http") ? three : four);
    four.followAndCancel();
    four.beRefused();
    succeeds(four.client.CloseSession(new TCloseSessionReq(four.session)).getStatus());
  }

  void describeServer() throws Exception {
    TSetClientInfoReq request = new TSetClientInfoReq(session);
    request.setConfiguration(Map.of("ApplicationName", "report"));
    succeeds(client.SetClientInfo(request).getStatus());
    same("Apache Hive", info(TGetInfoType.CLI_DBMS_NAME));
    same(true, info(TGetInfoType.CLI_DBMS_VER).matches("4\\.\\d+\\.\\d+"));
    same(true, List.of(info(TGetInfoType.CLI_ODBC_KEYWORDS).split(",")).contains("LATERAL"));
  }

  void countUpdates() throws Exception {
    String[] statements = {"CREATE TABLE t (i INT)", "INSERT INTO t VALUES (1), (2), (3)", "UPDATE t SET i = 0 WHERE i > 1",
        "DELETE FROM t WHERE i = 1"};
    List<Long> counts = new ArrayList<>();
    for (String sql : statements) {
      TOperationHandle operation = submit(sql, 0);
      same(false, operation.isHasResultSet() || await(operation).isHasResultSet());
      // getUpdateCount asks again.
      counts.add(await(operation).getNumModifiedRows());
      succeeds(close(operation));
      // A second close, after an answer that was lost, is forgiven by these words.
      same(true, close(operation).getInfoMessages().get(0).contains("Invalid OperationHandle"));
    }
    same(List.of(0L, 3L, 2L, 1L), counts);
  }

  void describeColumns() throws Exception {
    TOperationHandle operation = submit("SELECT CAST('2024-01-01' AS TIMESTAMP WITH LOCAL TIME ZONE), NULL, 1.50BD", 0);
    same(true, await(operation).isHasResultSet());
    List<String> names = new ArrayList<>();
    for (TColumnDesc column : client.GetResultSetMetadata(new TGetResultSetMetadataReq(operation)).getSchema().getColumns()) {
      names.add(TCLIServiceConstants.TYPE_NAMES.get(column.getTypeDesc().getTypes().get(0).getPrimitiveEntry().getType()));
    }
    same(List.of("TIMESTAMP WITH LOCAL TIME ZONE", "NULL", "DECIMAL"), names);
    String id = client.GetQueryId(new TGetQueryIdReq(operation)).getQueryId();
    TFetchResultsReq log = new TFetchResultsReq(operation, TFetchOrientation.FETCH_FIRST, 1000);
    log.setFetchType((short) 1);
    String line = client.FetchResults(log).getResults().getColumns().get(0).getStringVal().getValues().get(0);
    same(true, !id.isEmpty() && line.contains("queryId=" + id));
  }

  /** Some drivers stop when told that there are no more rows. Others fetch over several connections, and go by offsets. */
  void fetchBeside(NewerDrivers other) throws Exception {
    TOperationHandle operation = submit("SELECT i FROM (SELECT posexplode(split(space(2499), ' ')) AS (i, s)) t", 0);
    await(operation);
    List<List<Object>> pages = new ArrayList<>();
    for (NewerDrivers reader : List.of(this, other, this, other)) {
      TFetchResultsResp page = reader.client.FetchResults(new TFetchResultsReq(operation, TFetchOrientation.FETCH_NEXT, 1000));
      TRowSet rows = page.getResults();
      pages.add(List.of(rows.getStartRowOffset(), rows.getColumns().get(0).getI32Val().getValuesSize(), page.isHasMoreRows()));
    }
    same(List.of(List.of(0L, 1000, true), List.of(1000L, 1000, true), List.of(2000L, 500, false), List.of(2500L, 0, false)), pages);
  }

  void followAndCancel() throws Exception {
    String slow = arguments[4];
    TOperationHandle operation = submit(slow, 0);
    TGetOperationStatusResp running = status(operation);
    // executeAsync asks until it is told whether there is a result set.
    same(List.of(TOperationState.RUNNING_STATE, true, true),
        List.of(running.getOperationState(), running.isHasResultSet(), running.isSetProgressUpdateResponse()));
    succeeds(client.CancelOperation(new TCancelOperationReq(operation)).getStatus());
    same(TOperationState.CANCELED_STATE, await(operation).getOperationState());
    same(TOperationState.TIMEDOUT_STATE, await(submit(slow, 1)).getOperationState());
    TGetOperationStatusResp failed = await(submit("SELECT assert_true(i > 0) FROM t", 0));
    same(List.of(TOperationState.ERROR_STATE, "08S01"), List.of(failed.getOperationState(), failed.getSqlState()));
  }

  void beRefused() throws Exception {
    List<Callable<Object>> calls = List.of(() -> client.UploadData(new TUploadDataReq(session, ByteBuffer.allocate(9))),
        () -> client.DownloadData(new TDownloadDataReq(session)));
    for (Callable<Object> call : calls) {
      try {
        same("a refusal", call.call());
      } catch (TApplicationException refusal) {
        same(TApplicationException.UNKNOWN_METHOD, refusal.getType());
      }
    }
  }

  String info(TGetInfoType type) throws Exception {
    return client.GetInfo(new TGetInfoReq(session, type)).getInfoValue().getStringValue();
  }

  TOperationHandle submit(String sql, int timeout) throws Exception {
    TExecuteStatementReq request = new TExecuteStatementReq(session, sql);
    request.setRunAsync(true);
    request.setConfOverlay(Map.of());
    request.setQueryTimeout(timeout);
    TExecuteStatementResp response = client.ExecuteStatement(request);
    succeeds(response.getStatus());
    return response.getOperationHandle();
  }

  TGetOperationStatusResp status(TOperationHandle operation) throws Exception {
    TGetOperationStatusReq request = new TGetOperationStatusReq(operation);
    request.setGetProgressUpdate(true);
    TGetOperationStatusResp response = client.GetOperationStatus(request);
    succeeds(response.getStatus());
    return response;
  }

  TGetOperationStatusResp await(TOperationHandle operation) throws Exception {
    TGetOperationStatusResp response = status(operation);
    while (response.getOperationState() == TOperationState.RUNNING_STATE) response = status(operation);
    return response;
  }

  TStatus close(TOperationHandle operation) throws Exception {
    return client.CloseOperation(new TCloseOperationReq(operation)).getStatus();
  }

  static void succeeds(TStatus status) {
    if (status.getStatusCode() != TStatusCode.SUCCESS_STATUS) throw new AssertionError(status);
  }

  static void same(Object expected, Object found) {
    if (!expected.equals(found)) throw new AssertionError("expected " + expected + ", found " + found);
  }
}
