public class App {
    public static void main(String[] arguments) {
        System.out.println(java.util.stream.IntStream.range(0, 1000000).mapToDouble(Math::sqrt).sum());
    }
}
