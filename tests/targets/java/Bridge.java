/** Calls into C and back. The system property "bridge" is the path of the library. */
class Bridge {
    static {
        System.load(System.getProperty("bridge"));
    }

    static native void spin(int rounds);

    static native void callBack(Runnable task);

    static native void store(long address);

    static void corrupt() {
        store(8); // stores
    }

    /** Crashes in C once it has read a line. */
    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        System.in.read();
        corrupt(); // corrupts
    }
}
