package godwit.harness;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Builds an activemq.xml. A new one has a KahaDB store and a connector named "tcp". */
public final class Config {
    private final Map<String, String> attributes = new TreeMap<>();
    /** Children of the broker element by name, as ActiveMQ's schema has wanted them in alphabetical order. */
    private final Map<String, String> elements = new TreeMap<>();
    private final Map<String, Connector> connectors = new LinkedHashMap<>();
    private final Map<String, byte[]> files = new LinkedHashMap<>();
    private String httpPassword;
    private String mirror = "";

    private record Connector(String scheme, String query, String attributes) {
    }

    /** Makes the default configuration. */
    public Config() {
        attribute("brokerName", "interop");
        attribute("dataDirectory", "${activemq.data}");
        attribute("useJmx", "false");
        element("persistenceAdapter", "<kahaDB directory='${activemq.data}/kahadb'/>");
        connector("tcp", "tcp", "");
    }

    /** Sets an attribute of the broker element. */
    public Config attribute(String name, String value) {
        attributes.put(name, value);
        return this;
    }

    /** Sets the XML inside a child of the broker element, such as "plugins" or "systemUsage". */
    public Config element(String name, String xml) {
        elements.put(name, xml);
        return this;
    }

    /** Sets the policyEntry elements. */
    public Config policies(String entries) {
        return element("destinationPolicy", "<policyMap><policyEntries>" + entries + "</policyEntries></policyMap>");
    }

    /** Leaves the store out and sets persistent="false". */
    public Config withoutPersistence() {
        elements.remove("persistenceAdapter");
        return attribute("persistent", "false");
    }

    /** Adds or replaces a connector on a free loopback port. The query is its URI options, or empty. */
    public Config connector(String name, String scheme, String query) {
        return connector(name, scheme, query, "");
    }

    /** The same, with further attributes of the transportConnector element as XML. */
    public Config connector(String name, String scheme, String query, String further) {
        connectors.put(name, new Connector(scheme, query, further));
        return this;
    }

    /** Adds or replaces a file beside activemq.xml, in the folder ${activemq.conf}. */
    public Config file(String name, byte[] contents) {
        files.put(name, contents);
        return this;
    }

    /** Makes Godwit one of two sites, which know each other by these loopback ports. */
    public Config mirror(String role, int port, int otherPort) {
        mirror = "    <mirror role='%1$s' bind='tcp://%2$s:%3$d' otherSite='tcp://%2$s:%4$d' secret='%5$s'/>%n"
            .formatted(role, Broker.HOST, port, otherPort, "the secret of two sites in a test");
        return this;
    }

    /** Opens Godwit's HTTP port, with this password for admin. */
    public Config http(String password) {
        httpPassword = password;
        return this;
    }

    String httpPassword() {
        return httpPassword;
    }

    Map<String, byte[]> files() {
        return files;
    }

    Iterable<String> connectorNames() {
        return connectors.keySet();
    }

    String url(String connector, int port) {
        return connectors.get(connector).scheme() + "://" + Broker.HOST + ":" + port;
    }

    String xml(Map<String, Integer> ports) {
        Map<String, String> children = new TreeMap<>(elements);
        connectors.forEach((name, connector) -> {
            String query = connector.query().isEmpty() ? "" : "?" + connector.query().replace("&", "&amp;");
            children.merge("transportConnectors", "<transportConnector name='%s' uri='%s%s' %s/>"
                .formatted(name, url(name, ports.get(name)), query, connector.attributes()), String::concat);
        });
        return """
            <beans xmlns="http://www.springframework.org/schema/beans"
                   xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
                   xsi:schemaLocation="http://www.springframework.org/schema/beans
                                       http://www.springframework.org/schema/beans/spring-beans.xsd
                                       http://activemq.apache.org/schema/core
                                       http://activemq.apache.org/schema/core/activemq-core.xsd">
              <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer"/>
              <broker xmlns="http://activemq.apache.org/schema/core"%s>
            %s  </broker>
            </beans>
            """.formatted(join(" %s='%s'", attributes), join("    <%1$s>%2$s</%1$s>%n", children) + mirror);
    }

    private static String join(String format, Map<String, String> entries) {
        return entries.entrySet().stream()
            .map(entry -> format.formatted(entry.getKey(), entry.getValue()))
            .collect(Collectors.joining());
    }
}
