package habitcast;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.zip.CRC32;

/** Builds in memory a file that {@link FieldReader} reads. */
final class FieldWriter {
    private final FileKind kind;
    private final ByteArrayOutputStream body = new ByteArrayOutputStream();
    private int fields;

    FieldWriter(FileKind kind) {
        this.kind = kind;
    }

    void ints(String name, int... values) {
        begin(name, FileKind.INTS, values.length);
        ByteBuffer bytes = ByteBuffer.allocate(4 * values.length);
        bytes.asIntBuffer().put(values);
        append(bytes.array());
    }

    void longs(String name, long... values) {
        begin(name, FileKind.LONGS, values.length);
        ByteBuffer bytes = ByteBuffer.allocate(8 * values.length);
        bytes.asLongBuffer().put(values);
        append(bytes.array());
    }

    void floats(String name, float[] values) {
        begin(name, FileKind.FLOATS, values.length);
        ByteBuffer bytes = ByteBuffer.allocate(4 * values.length);
        bytes.asFloatBuffer().put(values);
        append(bytes.array());
    }

    void texts(String name, Collection<String> values) {
        begin(name, FileKind.TEXTS, values.size());
        for (String value : values) {
            text(value);
        }
    }

    /** Writes the whole file, and leaves the stream open. */
    void writeTo(OutputStream out) throws IOException {
        ByteBuffer file = ByteBuffer.allocate(kind.magic.length + 12 + body.size());
        file.put(kind.magic).putInt(kind.version).putInt(fields).put(body.toByteArray());
        CRC32 checksum = new CRC32();
        checksum.update(file.array(), 0, file.position());
        out.write(file.putInt((int) checksum.getValue()).array());
        out.flush();
    }

    private void begin(String name, byte type, int count) {
        fields++;
        text(name);
        body.write(type);
        count(count);
    }

    private void text(String value) {
        byte[] bytes = value.getBytes(StandardCharsets.UTF_8);
        count(bytes.length);
        append(bytes);
    }

    private void count(int count) {
        append(ByteBuffer.allocate(4).putInt(count).array());
    }

    private void append(byte[] bytes) {
        body.write(bytes, 0, bytes.length);
    }
}
