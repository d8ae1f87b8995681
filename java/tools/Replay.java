import habitcast.Choices;
import habitcast.Preload;
import habitcast.Ranker;
import habitcast.Suggestion;
import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Makes the calls that standard input lists, one a line, and prints a line for each answer or refusal.
 * Tabs separate arguments, commas the items of a list, and a hyphen stands for null.
 */
public final class Replay {
    private Ranker ranker = Ranker.builtIn();

    private Replay() {}

    public static void main(String[] arguments) throws IOException {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintWriter out = new PrintWriter(new OutputStreamWriter(System.out, StandardCharsets.UTF_8));
        Replay replay = new Replay();
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            try {
                replay.call(line.split("\t", -1), out);
            } catch (IOException | IllegalArgumentException refusal) {
                out.println(refusal);
            }
        }
        out.flush();
    }

    private void call(String[] words, PrintWriter answers) throws IOException {
        switch (words[0]) {
            case "load":
                try (InputStream in = new FileInputStream(words[1])) {
                    ranker = Ranker.load(in);
                }
                break;
            case "restore":
                try (InputStream in = new FileInputStream(words[1])) {
                    ranker.restore(in);
                }
                break;
            case "save":
                try (OutputStream out = new FileOutputStream(words[1])) {
                    ranker.save(out);
                }
                break;
            case "learning":
                ranker.setLearning(Boolean.parseBoolean(words[1]));
                break;
            case "home":
                ranker.addHomeScreen(words[1]);
                break;
            case "observe":
                ranker.observe(number(words[1]), number(words[2]), words[3], text(words[4]));
                break;
            case "android":
                ranker.observeAndroid(number(words[1]), number(words[2]), text(words[3]), (int) number(words[4]));
                break;
            case "forget":
                ranker.forget(words[1]);
                break;
            case "clear":
                ranker.clear();
                break;
            default:
                answers.println(ask(words));
        }
    }

    /** Takes a time or the resident apps, an offset, a count, and the candidates, exclusions and pins. */
    private String ask(String[] words) {
        int count = (int) number(words[3]);
        Choices among = text(words[4]) == null ? Choices.seen() : Choices.among(list(words[4]));
        Choices choices = among.excluding(list(words[5])).pinning(list(words[6]));
        if (words[0].equals("preload")) {
            Preload changes = ranker.preload(list(words[1]), count, choices);
            return String.join(",", changes.load()) + "\t" + String.join(",", changes.release());
        }
        if (words[0].equals("row")) {
            return String.join(",", ranker.row(number(words[1]), number(words[2]), count, choices));
        }
        List<Suggestion> ranked = text(words[1]) == null
                ? ranker.rankNext(count, choices)
                : ranker.rank(number(words[1]), number(words[2]), count, choices);
        List<String> pairs = new ArrayList<>();
        for (Suggestion each : ranked) {
            pairs.add(each.app() + "=" + each.probability());
        }
        return String.join(",", pairs);
    }

    private static long number(String word) {
        return Long.parseLong(word);
    }

    private static String text(String word) {
        return word.equals("-") ? null : word;
    }

    private static List<String> list(String word) {
        return Arrays.asList(word.split(","));
    }
}
