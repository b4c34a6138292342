import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;

/**
 * Usage: Work ROUNDS KIND...
 * Repeats some kinds of work in turn. It says "ready" after that many rounds of warming up, and
 * exits when it reads a line.
 */
public class Work {
    static volatile long sink;
    static volatile Object kept;

    /** Too long-running and too recursive to be inlined away. */
    static long fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2); // recurses
    }

    static void often() {
        for (int i = 0; i < 9; i++) {
            sink += fib(22); // often
        }
    }

    static void seldom() {
        sink += fib(22);
    }

    static final IntUnaryOperator[] TINY = { x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7 };

    /** The callees are so short that most samples fall in prologues, epilogues and stubs. */
    static void calls() {
        int x = 0;
        for (int i = 0; i < 100000; i++) {
            x = TINY[i & 3].applyAsInt(x);
        }
        sink += x;
    }

    static void garbage() {
        TreeMap<String, long[]> rows = new TreeMap<>();
        for (int i = 0; i < 2000; i++) {
            rows.put(Integer.toString(i * 7919), new long[i % 200].clone());
        }
        kept = rows;
    }

    static void fail(int depth) {
        if (depth == 0) {
            throw new IllegalStateException();
        }
        fail(depth - 1);
    }

    static void exceptions() {
        for (int i = 0; i < 100; i++) {
            try {
                fail(5);
            } catch (IllegalStateException expected) {
                sink++;
            }
        }
    }

    static void inJavaAgain() {
        Bridge.spin(500);
    }

    static void crossings() {
        for (int i = 0; i < 300; i++) {
            Bridge.callBack(Work::inJavaAgain);
        }
    }

    /** Each copy of this class gets another name of the same length, and a loader of its own. */
    public static class Churn000000 implements Runnable {
        static int inner(int n) {
            return n < 2 ? n : inner(n - 1) + inner(n - 2);
        }

        @Override
        public void run() {
            for (int i = 0; i < 40; i++) {
                inner(20);
            }
        }
    }

    static class Loader extends ClassLoader {
        Runnable copy(String name) throws Exception {
            try (InputStream in = Work.class.getResourceAsStream("Work$Churn000000.class")) {
                byte[] bytes = new byte[in.available()];
                new DataInputStream(in).readFully(bytes);
                bytes = new String(bytes, StandardCharsets.ISO_8859_1).replace("Churn000000", name)
                        .getBytes(StandardCharsets.ISO_8859_1);
                return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor()
                        .newInstance();
            }
        }
    }

    static int copies;

    static void zero(int rest, Runnable copy) {
        spell(rest, copy);
    }

    static void one(int rest, Runnable copy) {
        spell(rest, copy);
    }

    static void spell(int number, Runnable copy) {
        if (number == 0) {
            copy.run();
        } else if (number % 2 == 0) {
            zero(number / 2, copy);
        } else {
            one(number / 2, copy);
        }
    }

    /** A copy's callers spell its number in binary, so a name that was passed on shows. */
    static void churn() throws Exception {
        copies++;
        spell(copies, new Loader().copy(String.format("Churn%06d", copies)));
        if (copies % 25 == 0) {
            System.gc();
        }
    }

    /** After parking, only the innermost frames are thawed. */
    static void descend(int depth, boolean parks) {
        if (depth > 0) {
            descend(depth - 1, parks);
        } else if (parks) {
            LockSupport.parkNanos(1000);
            afterParking();
        } else {
            neverParked();
        }
        sink++;
    }

    static void afterParking() {
        sink += fib(27);
    }

    static void neverParked() {
        sink += fib(27);
    }

    static void virtual() throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        ((Thread) start.invoke(null, (Runnable) () -> descend(200, false))).join();
        ((Thread) start.invoke(null, (Runnable) () -> descend(200, true))).join();
    }

    static void perform(String kind) throws Exception {
        switch (kind) {
            case "split": often(); seldom(); break;
            case "calls": calls(); break;
            case "garbage": garbage(); break;
            case "collect": System.gc(); break;
            case "exceptions": exceptions(); break;
            case "crossings": crossings(); break;
            case "churn": churn(); break;
            case "virtual": virtual(); break;
            case "nap": Thread.sleep(5); break; // naps
            default: throw new IllegalArgumentException(kind);
        }
    }

    public static void main(String[] arguments) throws Exception {
        long warmUp = Long.parseLong(arguments[0]);
        for (long round = 0; round <= warmUp || System.in.available() == 0; round++) {
            if (round == warmUp) {
                System.out.println("ready");
            }
            for (int i = 1; i < arguments.length; i++) {
                perform(arguments[i]);
            }
        }
    }
}
