/**
 * Forecasts the next app that a user opens, and learns their habits on the device.
 *
 * <p>Start with {@link habitcast.Ranker}. The library needs Java 8 or Android 7 (API 24), and nothing else. It reads
 * no clock, starts no thread, and touches neither the network nor any file.
 */
package habitcast;
