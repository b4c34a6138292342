import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;

/** A workload of test_combinations.py. tests/harness/workload.py describes the orders. */
public class Workload {
    static volatile long sink;

    static void spin(long rounds) {
        for (long number = 0; number < rounds; number++) {
            sink ^= number;
        }
    }

    static void inner(String verb, String argument) {
        if (verb.equals("spin")) {
            spin(Long.parseLong(argument));
        } else {
            new File(argument).mkdir();
        }
    }

    static void outer(String verb, String argument) {
        inner(verb, argument);
    }

    static void markInThreads(int count) throws InterruptedException {
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            threads[i] = new Thread(() -> outer("call", "@mark 3"));
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = orders.readLine()) != null;) {
            String[] words = line.split(" ", 2);
            if (words[0].equals("threads")) {
                markInThreads(Integer.parseInt(words[1]));
            } else if (words[1].equals("@crash")) {
                // Java frames are read while the JVM's own handler writes its report.
                outer(words[0], "@crash 1");
            } else {
                outer(words[0], words[1]);
            }
            System.out.println("done");
        }
    }
}
