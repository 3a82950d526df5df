/**
 * The benchmark's load driver: one long-lived JVM on the unmodified ActiveMQ client, so that every broker meets the
 * same warm client.
 *
 * <p>It reads one command a line on standard input, as {@code verb name=value ...}, and answers on standard output:
 *
 * <pre>
 * progress TEXT        the command is still making headway
 * mark                 a moment to measure; the driver waits for an empty line before it goes on
 * done name=value ...  the command's figures
 * </pre>
 *
 * <p>Any failure, a failed check included, is printed on standard error and ends the JVM with status 1.
 */
package godwit.bench;
