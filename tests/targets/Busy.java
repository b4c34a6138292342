import java.util.TreeMap;

/** Computes and allocates, in the interpreter and then in both compilers' code. */
public class Busy {
    static long fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static int shuffle(int n) {
        TreeMap<String, Integer> rows = new TreeMap<>();
        for (int i = 0; i < n; i++) {
            rows.put(Integer.toString(i * 7919), i);
        }
        return rows.size();
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9), sum = 0;
        System.out.println("ready");
        while (System.nanoTime() < end) {
            sum += fib(30) + shuffle(5000);
        }
        System.out.println(sum);
    }
}
