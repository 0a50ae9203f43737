// An HTTP server that is healthy but for /bug. It prints its port, and ends on /quit.
import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.LinkedList;

public class Server {
	static final LinkedList<int[]> cache = new LinkedList<>();

	public static void main(String[] arguments) throws Exception {
		for (int i = 0; arguments.length > 0 && i < Integer.parseInt(arguments[0]); i++)
			cache.add(new int[2]);
		HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 128);
		// With no executor, handlers run on the selector's thread.
		server.createContext("/", exchange -> {
			String path = exchange.getRequestURI().getPath();
			if (path.equals("/quit"))
				System.exit(0);
			if (path.equals("/bug"))
				System.gc();
			exchange.sendResponseHeaders(200, -1);
			exchange.close();
		});
		server.start();
		System.out.println(server.getAddress().getPort());
	}
}
