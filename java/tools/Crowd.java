import habitcast.Ranker;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Prints the ranking of a ranker that four threads have fed the same poll and asked, and then that of one thread's. */
public final class Crowd {
    private static final long START = 1_772_442_000_000L;

    private Crowd() {}

    public static void main(String[] arguments) throws IOException, InterruptedException, ExecutionException {
        Ranker shared = Ranker.builtIn();
        Callable<Ranker> task = () -> use(shared);
        ExecutorService threads = Executors.newFixedThreadPool(4);
        List<Future<Ranker>> done = threads.invokeAll(Collections.nCopies(4, task));
        threads.shutdown();
        for (Future<Ranker> each : done) {
            each.get();
        }
        for (Ranker ranker : new Ranker[] {shared, use(Ranker.builtIn())}) {
            System.out.println(ranker + " " + ranker.rank(START + 9_000_000, 0, 50));
        }
    }

    private static Ranker use(Ranker ranker) throws IOException {
        for (int n = 0; n < 300; n++) {
            long time = START + 20_000L * n;
            ranker.observeAndroid(time, 0, "app" + n % 23, 1);
            ranker.row(time + 1, 0, 5);
            if (n % 50 == 0) {
                ByteArrayOutputStream saved = new ByteArrayOutputStream();
                ranker.save(saved);
                Ranker.builtIn().restore(new ByteArrayInputStream(saved.toByteArray()));
            }
        }
        return ranker;
    }
}
