package habitcast;

/** An app, and the probability that it is the next one opened. Instances are immutable. */
public final class Suggestion {
    private final String app;
    private final double probability;

    Suggestion(String app, double probability) {
        this.app = app;
        this.probability = probability;
    }

    /**
     * Returns the app's name.
     *
     * @return the name as it was observed, which on Android is the package
     */
    public String app() {
        return app;
    }

    /**
     * Returns the chance that this app is opened next. Those of all candidates add up to a little under 1, and the
     * rest is the chance of some other app.
     *
     * @return a number from 0 to 1
     */
    public double probability() {
        return probability;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Suggestion
                && app.equals(((Suggestion) other).app)
                && Double.compare(probability, ((Suggestion) other).probability) == 0;
    }

    @Override
    public int hashCode() {
        return 31 * app.hashCode() + Double.hashCode(probability);
    }

    @Override
    public String toString() {
        return app + "=" + (float) probability;
    }
}
