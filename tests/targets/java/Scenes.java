import java.io.PrintStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/**
 * Parks one thread under each kind of frame, and prints the JVM's own account of each stack. With
 * -Xbatch, a method has been compiled by the time its warm-up loop ends.
 */
public class Scenes {
    interface Scene {
        void play() throws Throwable;
    }

    static class Shape {
        int area(int countdown) {
            return leaf(countdown) + 1;
        }
    }

    /** Loading this class invalidates the code that has inlined Shape.area(). */
    static class LateShape extends Shape {
        @Override
        int area(int countdown) {
            return 2;
        }
    }

    static final int HOT = 30000;
    static final List<Thread> threads = new ArrayList<>();
    static volatile int sink;

    static void stop() {
        while (true) {
            LockSupport.park();
        }
    }

    /** It must be excluded from compilation, or its first stop would deoptimise its callers. */
    static void stopAtZero(int countdown) {
        if (countdown == 0) {
            stop();
        }
    }

    static int leaf(int countdown) {
        stopAtZero(countdown);
        return sink;
    }

    static void warmUpThenStop(int rounds, IntConsumer body) {
        for (int countdown = rounds;; countdown--) {
            body.accept(countdown);
        }
    }

    static int middle(int countdown) {
        sink++;
        return leaf(countdown) + 1;
    }

    static int compiledByC2(int countdown) {
        return middle(countdown) + 2;
    }

    static int compiledByC1(int countdown) {
        return middle(countdown) + 3;
    }

    static int deoptimised(Shape shape, int countdown) {
        return shape.area(countdown) + 4;
    }

    static void replacedOnStack() {
        for (int countdown = 5 * HOT;; countdown--) {
            sink = middle(countdown);
        }
    }

    static long manyArguments(long a, long b, long c, long d, long e, long f, long g, long h,
            double x, int countdown) {
        return a + b + c + d + e + f + g + h + (long) x + leaf(countdown);
    }

    static void recurse(int depth) {
        if (depth == 0) {
            stop();
        }
        recurse(depth - 1);
    }

    static void gr\u00f6\u00dfe\ud835\udc65() {
        stop();
    }

    static void start(String name, Scene scene) throws InterruptedException {
        Thread thread = new Thread(() -> {
            try {
                scene.play();
            } catch (Throwable error) {
                error.printStackTrace();
                System.exit(1);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        threads.add(thread);
        while (thread.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Shape shape = new Shape();

        start("interpreted", Scenes::stop);
        start("compiled by C2", () -> warmUpThenStop(HOT, Scenes::compiledByC2));
        start("compiled by C1", () -> warmUpThenStop(600, Scenes::compiledByC1));
        start("replaced on the stack", Scenes::replacedOnStack);
        start("deoptimised", () -> warmUpThenStop(HOT, n -> deoptimised(shape, n)));
        Class.forName("Scenes$LateShape").getDeclaredConstructor().newInstance();
        start("arguments on the stack",
                () -> warmUpThenStop(HOT, n -> manyArguments(1, 2, 3, 4, 5, 6, 7, 8, 9, n)));
        start("through C", () -> Bridge.callBack(() -> Bridge.callBack(Scenes::stop)));
        start("through compiled C calls",
                () -> warmUpThenStop(HOT, n -> Bridge.callBack(() -> leaf(n))));
        start("reflection", () -> Scenes.class.getDeclaredMethod("stop").invoke(null));
        start("method handle", () -> MethodHandles.lookup()
                .findStatic(Scenes.class, "stop", MethodType.methodType(void.class)).invoke());
        start("stream", () -> IntStream.range(0, 3).boxed().map(i -> i + 1).forEach(i -> stop()));
        start("deep", () -> recurse(300));
        start("na\u00efve \u7dda\u7a0b \ud83e\uddf5", Scenes::gr\u00f6\u00dfe\ud835\udc65);

        PrintStream out = new PrintStream(System.out, true, "UTF-8");
        for (Thread thread : threads) {
            StringBuilder line = new StringBuilder(thread.getName());
            for (StackTraceElement frame : thread.getStackTrace()) {
                line.append("\t" + frame.getClassName() + "." + frame.getMethodName() + " "
                        + frame.getFileName() + " " + frame.getLineNumber());
            }
            out.println(line);
        }
        out.println("ready");
        System.in.read();
    }
}
