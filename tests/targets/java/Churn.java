import java.io.BufferedReader;
import java.io.InputStreamReader;

/** For each line with a number, allocates that many MiB: three parts arrays to one part Items. */
public class Churn {
    /** With its header it takes 64 bytes, or 56 with compact headers. */
    static class Item {
        long a, b, c, d, e, f;
    }

    static volatile Object sink;

    static void makeArray() {
        sink = new int[44];
    }

    static void makeItem() {
        sink = new Item();
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        java.util.Random random = new java.util.Random(1);

        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;) {
            // The order is random, or each buffer could end at the same place in the pattern.
            for (long left = Long.parseLong(line) << 13; left > 0; left--) {
                if (random.nextBoolean())
                    makeArray();
                else
                    makeItem();
            }
            System.out.println(line);
        }
    }
}
