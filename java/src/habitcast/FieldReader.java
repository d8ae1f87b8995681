package habitcast;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32;

/** The fields of a file. Nothing is allocated for a count until the file is known to hold that much. */
final class FieldReader {
    private static final int MAX_BYTES = 20_000_000;
    private static final int MAX_FIELDS = 256;
    private static final String UPGRADE = "Use the library from the habitcast that wrote it.";

    private final FileKind kind;
    private final ByteBuffer content;
    /** Where each field's type code lies. Its count and its values follow. */
    private final Map<String, Integer> starts = new HashMap<>();

    /** Reads the stream to its end, and leaves it open. */
    FieldReader(FileKind kind, InputStream in) throws IOException {
        this.kind = kind;
        byte[] bytes = readAll(in);
        int end = bytes.length - 4;
        CRC32 checksum = new CRC32();
        checksum.update(bytes, 0, end);
        if ((int) checksum.getValue() != ByteBuffer.wrap(bytes).getInt(end)) {
            throw kind.invalid("it has been cut short or altered");
        }
        content = ByteBuffer.wrap(bytes, 0, end);
        skip(kind.magic.length);
        int version = count();
        if (version != kind.version) {
            throw kind.invalid("it has version " + version + ", and this library reads " + kind.version, UPGRADE);
        }
        int fields = count();
        require(fields <= MAX_FIELDS, "count of fields");
        for (int field = 0; field < fields; field++) {
            starts.put(text(), content.position());
            skipValues();
        }
    }

    private byte[] readAll(InputStream in) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(1 << 16);
        for (byte expected : kind.magic) {
            if (in.read() != expected) {
                throw kind.invalid("it is empty, or another kind of file");
            }
            bytes.write(expected);
        }
        byte[] chunk = new byte[1 << 14];
        for (int size = in.read(chunk); size >= 0; size = in.read(chunk)) {
            if (bytes.size() + size > MAX_BYTES) {
                throw kind.invalid("it is too large");
            }
            bytes.write(chunk, 0, size);
        }
        return bytes.toByteArray();
    }

    /** Refuses the file unless what is said of the named part holds. */
    void require(boolean holds, String part) throws InvalidFileException {
        if (!holds) {
            throw kind.invalid("its " + part + " cannot be right");
        }
    }

    int[] ints(String name, int least, int most) throws InvalidFileException {
        int[] values = new int[seek(name, FileKind.INTS, least, most)];
        content.asIntBuffer().get(values);
        return values;
    }

    long[] longs(String name, int least, int most) throws InvalidFileException {
        long[] values = new long[seek(name, FileKind.LONGS, least, most)];
        content.asLongBuffer().get(values);
        return values;
    }

    float[] floats(String name, int count) throws InvalidFileException {
        float[] values = new float[seek(name, FileKind.FLOATS, count, count)];
        content.asFloatBuffer().get(values);
        float zero = 0;
        for (float value : values) {
            zero *= value; // Not a number, once any value is not finite.
        }
        require(zero == 0, name);
        return values;
    }

    /** A field of 16-bit floats. */
    float[] halves(String name, int count) throws InvalidFileException {
        short[] bits = new short[seek(name, FileKind.HALVES, count, count)];
        content.asShortBuffer().get(bits);
        float[] values = new float[count];
        boolean finite = true;
        for (int i = 0; i < count; i++) {
            // Put the sign, exponent and fraction in a float's places, and make up for its exponent's larger bias.
            values[i] = Float.intBitsToFloat(bits[i] << 13 & 0x8FFFE000) * 0x1p112f;
            finite &= (bits[i] & 0x7C00) != 0x7C00;
        }
        require(finite, name);
        return values;
    }

    String[] texts(String name, int least, int most) throws InvalidFileException {
        String[] values = new String[seek(name, FileKind.TEXTS, least, most)];
        for (int i = 0; i < values.length; i++) {
            values[i] = text();
        }
        return values;
    }

    /** A column of a model's table, which has so many rows. */
    double[] reals(String name, int rows) throws InvalidFileException {
        double[] values = new double[seek(name, FileKind.DOUBLES, rows, rows)];
        for (int i = 0; i < rows; i++) {
            values[i] = content.getDouble();
            require(Double.isFinite(values[i]), name);
        }
        return values;
    }

    /** One of a model's constants. */
    double real(String name, double low, double high) throws InvalidFileException {
        double value = reals(name, 1)[0];
        require(low <= value && value <= high, name);
        return value;
    }

    int whole(String name, int low, int high) throws InvalidFileException {
        return (int) real(name, low, high);
    }

    /** A column of names, each as its place among those that are {@code known}. */
    int[] places(String name, int least, int most, List<String> known) throws InvalidFileException {
        return places(texts(name, least, most), known);
    }

    int[] places(String[] names, List<String> known) throws InvalidFileException {
        int[] found = new int[names.length];
        for (int i = 0; i < names.length; i++) {
            found[i] = known.indexOf(names[i]);
            if (found[i] < 0) {
                throw kind.invalid("it uses '" + names[i] + "', which this library does not know", UPGRADE);
            }
        }
        return found;
    }

    /** Moves to a field's values, and returns their count. */
    private int seek(String name, byte type, int least, int most) throws InvalidFileException {
        Integer place = starts.get(name);
        if (place == null || content.get(place) != type) {
            throw kind.invalid("it lacks the field " + name);
        }
        content.position(place + 1);
        int count = count();
        require(least <= count && count <= most, name);
        return count;
    }

    private void skipValues() throws InvalidFileException {
        byte type = content.get(skip(1));
        long count = count();
        if (type == FileKind.TEXTS) {
            for (long i = 0; i < count; i++) {
                skip(count());
            }
        } else {
            skip(count * (type == FileKind.LONGS || type == FileKind.DOUBLES ? 8 : type == FileKind.HALVES ? 2 : 4));
        }
    }

    private String text() throws InvalidFileException {
        int size = count();
        return new String(content.array(), skip(size), size, StandardCharsets.UTF_8);
    }

    private int count() throws InvalidFileException {
        int count = content.getInt(skip(4));
        require(count >= 0, "count of values");
        return count;
    }

    /** Moves past so many bytes, and returns where they begin. */
    private int skip(long size) throws InvalidFileException {
        if (size > content.remaining()) {
            throw kind.invalid("a field runs past its end");
        }
        int start = content.position();
        content.position(start + (int) size);
        return start;
    }
}
