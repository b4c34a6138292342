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

    /** Survives a fault in generated code, and crashes in C once it has read a line. */
    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        System.in.read();
        try {
            System.out.println(((int[]) null).length);
        } catch (NullPointerException expected) {
            System.out.println("survived");
        }
        corrupt(); // corrupts
    }
}
