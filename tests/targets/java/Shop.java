import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.URL;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.TreeMap;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;

/**
 * Usage: Shop REQUESTS
 * A servlet in Jetty, on loopback, with a client that keeps it busy. It says "ready" after that
 * many requests, and exits when it reads a line.
 */
public class Shop extends HttpServlet {
    static TreeMap<String, Integer> stock(int seed) {
        TreeMap<String, Integer> prices = new TreeMap<>();
        for (int i = 0; i < 300; i++) {
            prices.put("item-" + (i * 7919 + seed) % 1000, i);
        }
        return prices;
    }

    static String render(TreeMap<String, Integer> prices) {
        StringBuilder page = new StringBuilder();
        prices.entrySet().stream().filter(entry -> entry.getValue() % 10 == 0).forEach(
                entry -> page.append(String.format("%s: %d%n", entry.getKey(), entry.getValue())));
        return page.toString();
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        byte[] page = render(stock(Integer.parseInt(request.getParameter("seed")))).getBytes();
        try {
            response.setIntHeader("X-Digest", MessageDigest.getInstance("SHA-256").digest(page)[0]);
        } catch (NoSuchAlgorithmException error) {
            throw new IOException(error);
        }
        response.getOutputStream().write(page);
    }

    public static void main(String[] arguments) throws Exception {
        Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
        new ServletContextHandler(server, "/").addServlet(Shop.class, "/");
        server.start();
        long warmUp = Long.parseLong(arguments[0]);
        byte[] buffer = new byte[4096];
        for (long i = 0; i <= warmUp || System.in.available() == 0; i++) {
            if (i == warmUp) {
                System.out.println("ready");
            }
            URL url = server.getURI().resolve("/?seed=" + i % 1000).toURL();
            try (InputStream in = url.openConnection(java.net.Proxy.NO_PROXY).getInputStream()) {
                while (in.read(buffer) > 0) {
                    continue;
                }
            }
        }
        System.exit(0);
    }
}
