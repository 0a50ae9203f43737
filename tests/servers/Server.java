// An HTTP server that is healthy but for /bug, /sleep and /hang. It prints its port, and ends on /quit.
import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.LinkedList;
import java.util.Locale;
import java.util.concurrent.locks.LockSupport;

public class Server {
	static final LinkedList<int[]> cache = new LinkedList<>();

	static void loadConfig() {
		LockSupport.parkNanos(300_000_000L);
	}

	public static void main(String[] arguments) throws Exception {
		for (int i = 0; arguments.length > 0 && i < Integer.parseInt(arguments[0]); i++)
			cache.add(new int[2]);
		// Otherwise the first reply's Date header loads the locale's data, and blocks the loop for 0.1 s.
		DateTimeFormatter.ofPattern("EEE MMM zzz", Locale.US).format(ZonedDateTime.now(ZoneId.of("GMT")));
		HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 128);
		// With no executor, handlers run on the selector's thread.
		server.createContext("/", exchange -> {
			String path = exchange.getRequestURI().getPath();
			if (path.equals("/quit"))
				System.exit(0);
			if (path.equals("/bug"))
				System.gc();
			if (path.equals("/sleep"))
				loadConfig();
			while (path.equals("/hang"))
				LockSupport.park();
			exchange.sendResponseHeaders(200, -1);
			exchange.close();
		});
		server.start();
		System.out.println(server.getAddress().getPort());
	}
}
