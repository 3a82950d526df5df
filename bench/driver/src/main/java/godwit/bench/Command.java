package godwit.bench;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** One line from the harness. */
record Command(String verb, Map<String, String> settings) {
    static Command parse(String line) {
        String[] words = line.split(" +");
        Map<String, String> settings = new HashMap<>();
        for (int i = 1; i < words.length; i++) {
            String[] pair = words[i].split("=", 2);
            if (pair.length != 2) {
                throw new IllegalArgumentException("expected name=value, not " + words[i]);
            }
            settings.put(pair[0], pair[1]);
        }
        return new Command(words[0], settings);
    }

    String text(String name) {
        String value = settings.get(name);
        if (value == null) {
            throw new IllegalArgumentException(verb + " needs " + name);
        }
        return value;
    }

    int number(String name) {
        return Integer.parseInt(text(name));
    }

    /** The value of System.nanoTime at which a run that begins now should stop sending. */
    long deadline() {
        return System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(number("milliseconds"));
    }
}
