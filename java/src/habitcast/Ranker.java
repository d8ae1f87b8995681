package habitcast;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Follows one user's habits as events arrive, and forecasts the app that they open next.
 *
 * <pre>{@code
 * Ranker ranker = Ranker.builtIn();
 * ranker.observe(time, TimeZone.getDefault().getOffset(time), "launch", "org.example.notes");
 * List<Suggestion> best = ranker.rank(now, TimeZone.getDefault().getOffset(now), 5);
 * }</pre>
 *
 * <p>Times are milliseconds since 1970, and each comes with the milliseconds by which the local clock was ahead of
 * UTC. Events count in the order in which they arrive, so a clock that jumps back loses nothing. The state is bounded:
 * past 2,048 launches or 2,000 apps, the stalest give way.
 *
 * <p>A ranker is safe to call from several threads. It gives the same answers as habitcast's {@code Ranker} in
 * Python, and each opens the other's saved state.
 */
public final class Ranker {
    private static final String BUILT_IN = "/habitcast/built-in.bin";
    private static final long MAX_OFFSET = 24 * 3_600_000L;

    private final Object lock = new Object();
    private final Model model;
    private final Screening screening;
    private boolean learning;
    private State state;
    /** Working memory for {@link #state}, or null until that is needed. */
    private Forecasts forecasts;

    private Ranker(Model model) {
        this.model = model;
        screening = new Screening(model);
        learning = model.learns;
        state = new State(model);
    }

    /**
     * Makes a ranker with the weights that ship in the library. It learns from each launch.
     *
     * @return a ranker that has observed nothing
     * @throws IllegalStateException if the weights were left out of the app or damaged when it was packaged
     */
    public static Ranker builtIn() {
        try (InputStream in = Ranker.class.getResourceAsStream(BUILT_IN)) {
            if (in == null) {
                throw new IllegalStateException("The resource " + BUILT_IN + " was left out of this app");
            }
            return load(in);
        } catch (IOException error) {
            throw new IllegalStateException("Cannot read the resource " + BUILT_IN, error);
        }
    }

    /**
     * Makes a ranker with a model from {@code habitcast apps export}. A trained model learns no further unless
     * {@link #setLearning} says so.
     *
     * @param in the model's file, which is read to its end and left open
     * @return a ranker that has observed nothing
     * @throws InvalidFileException if the file is cut short, altered, too new or not a model
     * @throws IOException if the stream fails
     */
    public static Ranker load(InputStream in) throws IOException {
        return new Ranker(new Model(in));
    }

    /**
     * Turns learning on or off. While it is off, forecasts use the model's own weights, and what has been learned is
     * kept for later. This setting is no part of the saved state.
     *
     * @param on whether to learn from each launch
     */
    public void setLearning(boolean on) {
        synchronized (lock) {
            learning = on;
        }
    }

    /**
     * Names a home screen beyond the well-known ones, such as the calling launcher. Its events are then no launches.
     * This setting is no part of the saved state.
     *
     * @param packageName the home screen's package
     */
    public void addHomeScreen(String packageName) {
        synchronized (lock) {
            screening.addHome(named(packageName));
        }
    }

    /**
     * Takes in one event. It is passed over if it is the launch of a home screen, a keyboard or a system dialog, or if
     * it is stamped before 1990 or after 2090, which is the sign of a faulty clock.
     *
     * @param timeMillis when it happened
     * @param utcOffsetMillis the local offset from UTC then
     * @param event {@code launch}, {@code notification}, {@code install}, {@code update} or {@code uninstall}; or
     *     {@code screen}, {@code headset}, {@code wifi} or {@code charging}, followed by {@code _on} or {@code _off}
     * @param app the app, or null where the event has none
     * @throws IllegalArgumentException if the event is unknown, a launch has no app, or the offset is over a day
     */
    public void observe(long timeMillis, long utcOffsetMillis, String event, String app) {
        Event kind = Event.named(event);
        String name = kind == Event.LAUNCH ? named(app) : Names.tidy(app);
        if (isSound(timeMillis, utcOffsetMillis)) {
            synchronized (lock) {
                record(timeMillis, utcOffsetMillis, kind, name);
            }
        }
    }

    /**
     * Takes in one of Android's raw {@code UsageEvents}, of any type. Home screens, system dialogs and an app's moves
     * between its own activities are no launches. An event that an earlier poll has delivered counts once.
     *
     * @param timeMillis the event's {@code getTimeStamp()}
     * @param utcOffsetMillis the local offset from UTC then
     * @param packageName its {@code getPackageName()}
     * @param eventType its {@code getEventType()}
     * @throws IllegalArgumentException if the offset is over a day
     */
    public void observeAndroid(long timeMillis, long utcOffsetMillis, String packageName, int eventType) {
        String name = Names.tidy(packageName);
        if (isSound(timeMillis, utcOffsetMillis)) {
            synchronized (lock) {
                Event kind = state.cleaner.feed(timeMillis, name, eventType, screening);
                if (kind != null) {
                    record(timeMillis, utcOffsetMillis, kind,
                            kind == Event.LAUNCH || kind == Event.NOTIFICATION ? name : "");
                }
            }
        }
    }

    /**
     * Ranks the apps that have been seen, for a launch that is happening now.
     *
     * @param nowMillis the time
     * @param utcOffsetMillis the local offset from UTC
     * @param k how many apps to give, at least 1
     * @return a new list of up to {@code k} apps, likeliest first
     */
    public List<Suggestion> rank(long nowMillis, long utcOffsetMillis, int k) {
        return rank(nowMillis, utcOffsetMillis, k, Choices.seen());
    }

    /**
     * Ranks apps for a launch that is happening now. With a faulty clock, it answers as {@link #rankNext} does.
     *
     * @param nowMillis the time
     * @param utcOffsetMillis the local offset from UTC
     * @param k how many apps to give, at least 1
     * @param choices which apps may be given
     * @return a new list of up to {@code k} apps: those pinned, and then the likeliest
     */
    public List<Suggestion> rank(long nowMillis, long utcOffsetMillis, int k, Choices choices) {
        checkCount("k", k, Integer.MAX_VALUE);
        synchronized (lock) {
            List<Suggestion> ranked = ranked(nowMillis, utcOffsetMillis, choices);
            if (choices.pinned.isEmpty()) {
                return new ArrayList<>(Policies.first(ranked, k));
            }
            Map<String, Double> chances = byName(ranked);
            List<Suggestion> all = new ArrayList<>();
            for (String app : pins(choices, chances)) {
                all.add(new Suggestion(app, Policies.chance(chances, app, 0)));
            }
            for (Suggestion suggestion : ranked) {
                if (!choices.pinned.contains(suggestion.app())) {
                    all.add(suggestion);
                }
            }
            return new ArrayList<>(Policies.first(all, k));
        }
    }

    /**
     * Ranks apps for the next launch, whenever that comes.
     *
     * @param k how many apps to give, at least 1
     * @param choices which apps may be given
     * @return a new list of up to {@code k} apps: those pinned, and then the likeliest
     */
    public List<Suggestion> rankNext(int k, Choices choices) {
        return rank(Device.NONE, 0, k, choices);
    }

    /**
     * Fills a row of suggestions from the apps that have been seen. Each keeps its place in the last row until another
     * is clearly likelier.
     *
     * @param nowMillis the time at which the row is shown
     * @param utcOffsetMillis the local offset from UTC
     * @param size how many places it has, from 1 to 2,000
     * @return a new list of up to {@code size} apps, in the order of their places
     */
    public List<String> row(long nowMillis, long utcOffsetMillis, int size) {
        return row(nowMillis, utcOffsetMillis, size, Choices.seen());
    }

    /**
     * Fills a row of suggestions. Each keeps its place in the last row until another is clearly likelier.
     *
     * @param nowMillis the time at which the row is shown
     * @param utcOffsetMillis the local offset from UTC
     * @param size how many places it has, from 1 to 2,000
     * @param choices which apps may be shown. Those pinned take the first places
     * @return a new list of up to {@code size} apps, in the order of their places
     */
    public List<String> row(long nowMillis, long utcOffsetMillis, int size, Choices choices) {
        checkCount("size", size, model.tables.mostSlots);
        synchronized (lock) {
            Map<String, Double> chances = byName(ranked(nowMillis, utcOffsetMillis, choices));
            List<String> places = new ArrayList<>(Policies.first(pins(choices, chances), size));
            for (String app : places) {
                chances.remove(app);
            }
            state.row = Policies.row(state.row, chances, size - places.size(), model.rowMargin);
            places.addAll(state.row);
            return places;
        }
    }

    /**
     * Says which of the apps that have been seen to load before the next launch, and which to let go. The app
     * launched last always stays.
     *
     * @param resident the apps that are in memory
     * @param budget how many apps there is room for, from 1 to 2,000
     * @return the changes to make
     */
    public Preload preload(Collection<String> resident, int budget) {
        return preload(resident, budget, Choices.seen());
    }

    /**
     * Says which apps to load before the next launch, and which to let go. The app launched last always stays.
     *
     * @param resident the apps that are in memory
     * @param budget how many apps there is room for, from 1 to 2,000
     * @param choices which apps may be loaded. Pins play no part
     * @return the changes to make
     */
    public Preload preload(Collection<String> resident, int budget, Choices choices) {
        checkCount("budget", budget, model.tables.mostSlots);
        Set<String> held = Names.tidy(resident);
        synchronized (lock) {
            Map<String, Double> chances = byName(ranked(Device.NONE, 0, choices));
            return Policies.preload(held, chances, budget, state.device.lastApp(), model.preloadMargin);
        }
    }

    /**
     * Erases an app's name, launches and notifications. The learned weights name no app, and stay.
     *
     * @param app the app
     */
    public void forget(String app) {
        String name = named(app);
        synchronized (lock) {
            state.forget(name);
        }
    }

    /** Erases everything observed and learned. */
    public void clear() {
        replace(new State(model));
    }

    /**
     * Writes everything observed and learned. Other calls need not wait for the stream.
     *
     * @param out where to write, which is flushed and left open
     * @throws IOException if the stream fails
     */
    public void save(OutputStream out) throws IOException {
        FieldWriter file;
        synchronized (lock) {
            file = state.write();
        }
        file.writeTo(out);
    }

    /**
     * Replaces the state by one that was saved. If another model wrote it, the history is kept and the learning
     * starts again. If this call fails, the ranker stays as it was.
     *
     * @param in what {@link #save} wrote, which is read to its end and left open
     * @throws InvalidFileException if it is cut short, altered, too new or not a saved state
     * @throws IOException if the stream fails
     */
    public void restore(InputStream in) throws IOException {
        replace(new State(model, in));
    }

    @Override
    public String toString() {
        synchronized (lock) {
            return "Ranker(" + (learning ? "learning, " : "frozen, ") + state.device.launches.size() + " launches of "
                    + state.device.slots.size() + " apps)";
        }
    }

    private void replace(State next) {
        synchronized (lock) {
            state = next;
            forecasts = null;
        }
    }

    private Forecasts forecasts() {
        if (forecasts == null) {
            forecasts = new Forecasts(model, state.device);
        }
        return forecasts;
    }

    private void record(long time, long utcOffset, Event event, String name) {
        Device device = state.device;
        if (!screening.admits(state, time, event, name)) {
            return;
        }
        device.advance(time, utcOffset);
        if (event == Event.LAUNCH && learning && !device.launches.isEmpty()) {
            state.learner = state.learner == null ? new Learner(model) : state.learner;
            forecasts().learn(name, state.learner);
        }
        device.record(event, name.isEmpty() ? null : name);
    }

    /** Every app that may be given, likeliest first. */
    private List<Suggestion> ranked(long now, long utcOffset, Choices choices) {
        long time = isSound(now, utcOffset) ? now : Device.NONE;
        float[] weights = learning && state.learner != null ? state.learner.weights : model.layers.weights;
        List<Suggestion> allowed = new ArrayList<>();
        for (Suggestion suggestion : forecasts().chances(time, utcOffset, choices.candidates, weights)) {
            if (!choices.excluded.contains(suggestion.app())) {
                allowed.add(suggestion);
            }
        }
        return allowed;
    }

    private List<String> pins(Choices choices, Map<String, Double> chances) {
        List<String> pins = new ArrayList<>();
        for (String app : choices.pinned) {
            boolean unseen = choices.candidates == null && state.device.slotOf(app) == Device.NONE;
            if (chances.containsKey(app) || unseen && !choices.excluded.contains(app)) {
                pins.add(app);
            }
        }
        return pins;
    }

    private boolean isSound(long time, long utcOffset) {
        if (utcOffset <= -MAX_OFFSET || utcOffset >= MAX_OFFSET) {
            throw new IllegalArgumentException("The UTC offset " + utcOffset + " ms is not within a day");
        }
        return model.believes(time);
    }

    private static Map<String, Double> byName(List<Suggestion> ranked) {
        Map<String, Double> chances = new LinkedHashMap<>();
        for (Suggestion suggestion : ranked) {
            chances.put(suggestion.app(), suggestion.probability());
        }
        return chances;
    }

    private static String named(String app) {
        String name = Names.tidy(app);
        if (name.isEmpty()) {
            throw new IllegalArgumentException("This call needs the name of an app");
        }
        return name;
    }

    private static void checkCount(String name, int count, int most) {
        if (count < 1 || count > most) {
            throw new IllegalArgumentException(name + " must be from 1 to " + most + ", not " + count);
        }
    }
}
