import habitcast.Ranker;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Measures the library on the events of standard input (time, event and app, between tabs), for benchmarks/speed/phone.py.
 * The arguments are how many launches fill the history before any is timed, and how many times all are replayed.
 */
public final class Bench {
    /** Takes every result, so that the compiler can leave no work out. */
    private static long sink;

    private Bench() {}

    public static void main(String[] arguments) throws IOException {
        long started = System.nanoTime();
        sink += Ranker.builtIn().hashCode();
        long loaded = System.nanoTime();
        System.out.println("load\t" + (loaded - started) / 1e6);

        List<String[]> events = new ArrayList<>();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            events.add(line.split("\t", -1));
        }
        if (events.isEmpty()) {
            return;
        }
        int rounds = Integer.parseInt(arguments[1]);
        double[] ranks = new double[rounds];
        double[] launches = new double[rounds];
        Ranker ranker = null;
        for (int round = 0; round < rounds; round++) {
            ranker = Ranker.builtIn();
            double[] means = replay(ranker, events, Integer.parseInt(arguments[0]));
            ranks[round] = means[0];
            launches[round] = means[1];
        }
        System.out.println("rank\t" + median(ranks) + "\nobserve\t" + median(launches));

        // Android's events fill the memory of polls, and need the lists of packages.
        for (int n = 0; n < 16_384; n++) {
            ranker.observeAndroid(1_772_442_000_000L + n, 0, "com.android.launcher3", n == 0 ? 1 : 15);
        }
        long with = heap();
        sink += ranker.hashCode();
        ranker = null;
        System.out.println("heap\t" + (with - heap()) / 1e6);
        sink += events.size();
    }

    /** Ranks once before each launch, so that nothing is ever asked twice. Returns mean milliseconds of CPU time. */
    private static double[] replay(Ranker ranker, List<String[]> events, int filling) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        double ranking = 0;
        double observing = 0;
        int launches = 0;
        for (String[] event : events) {
            long time = Long.parseLong(event[0]);
            boolean timed = event[1].equals("launch") && ++launches > filling;
            ranker.setLearning(timed);
            long first = clock.getCurrentThreadCpuTime();
            sink += timed ? ranker.rank(time, 0, 5).size() : 0;
            long second = clock.getCurrentThreadCpuTime();
            ranker.observe(time, 0, event[1], event[2]);
            observing += timed ? clock.getCurrentThreadCpuTime() - second : 0;
            ranking += timed ? second - first : 0;
        }
        return new double[] {ranking / 1e6 / (launches - filling), observing / 1e6 / (launches - filling)};
    }

    private static long heap() {
        System.gc();
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }

    private static double median(double[] values) {
        Arrays.sort(values);
        return values[values.length / 2];
    }
}
