package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"text/template"
)

// contestant names a broker with its settings.
type contestant string

const (
	stock     contestant = "stock"
	tuned     contestant = "tuned"
	artemis   contestant = "artemis"
	rabbitMQ  contestant = "rabbitmq"
	mosquitto contestant = "mosquitto"
	nats      contestant = "nats"
	godwit    contestant = "godwit"
	// baseline is another binary of Godwit.
	baseline contestant = "baseline"
	// storeFirst is Godwit with concurrentStoreAndDispatchQueues="false".
	storeFirst contestant = "store-first"
	// withHistory is Godwit with history on every queue and topic.
	withHistory contestant = "history"
	// guarded is Godwit with logins, rights, a store quota and the audit log.
	guarded contestant = "guarded"
)

var (
	rivals      = []contestant{stock, tuned, artemis, rabbitMQ, mosquitto, nats}
	contestants = append(slices.Clone(rivals), baseline, godwit, storeFirst, withHistory, guarded, replicas, distantReplicas, relayedReplicas, networked)
)

// product says how a contestant is run.
type product struct {
	title  string
	speaks []protocol
	// volatile is set if it confirms a message that is not on disk.
	volatile bool
	// installed, unless it is empty, is a program that must be on the PATH, and installation says how to get it.
	installed, installation string
	// pom, unless it is empty, is the Maven project that fetches it.
	pom string
	// files gives the template of each file in the broker's folder.
	files   map[string]string
	command func(tools toolchain, home string) []string
	// needsNameServer is set for an Erlang node.
	needsNameServer bool
}

const (
	rabbitMQProgram  = "rabbitmq-server"
	mosquittoProgram = "mosquitto"
	natsProgram      = "nats-server"
)

var (
	allProtocols      = []protocol{openWire, stomp, amqp, mqtt}
	activeMQProtocols = append(slices.Clone(allProtocols), convertedAMQP)
	activeMQFiles     = map[string]string{"activemq.xml": "activemq.xml.tmpl"}

	products = map[contestant]product{
		stock:           activeMQ("ActiveMQ stock"),
		tuned:           activeMQ("ActiveMQ tuned"),
		godwit:          godwitProduct("Godwit"),
		baseline:        godwitProduct("Baseline"),
		storeFirst:      godwitProduct("Godwit, storing first"),
		withHistory:     godwitProduct("Godwit, with history"),
		guarded:         godwitProduct("Godwit, guarded"),
		replicas:        godwitProduct("Godwit, 3 replicas"),
		distantReplicas: godwitProduct("Godwit, 3 replicas 1 ms apart"),
		relayedReplicas: godwitProduct("Godwit, 3 replicas, through a follower"),
		networked:       godwitProduct("Godwit, groups of 3 replicas"),
		artemis: {
			title: "Artemis", speaks: allProtocols, pom: "bench/artemis/pom.xml",
			files: map[string]string{"etc/broker.xml": "artemis.xml.tmpl"}, command: artemisCommand,
		},
		rabbitMQ: {
			title: "RabbitMQ", speaks: []protocol{stomp, amqp, mqtt}, installed: rabbitMQProgram, installation: "micromamba install -c conda-forge rabbitmq-server",
			files: map[string]string{"rabbitmq.conf": "rabbitmq.conf.tmpl"}, command: rabbitMQCommand, needsNameServer: true,
		},
		mosquitto: {
			title: "Mosquitto", speaks: []protocol{mqtt}, volatile: true, installed: mosquittoProgram, installation: "apt-get install mosquitto",
			files: map[string]string{"mosquitto.conf": "mosquitto.conf.tmpl"}, command: mosquittoCommand,
		},
		nats: {
			title: "NATS", speaks: []protocol{natsProtocol}, installed: natsProgram, installation: "go install github.com/nats-io/nats-server/v2@latest",
			files: map[string]string{"nats.conf": "nats.conf.tmpl"}, command: natsCommand,
		},
	}
)

//go:embed *.tmpl
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"port": portOf}).ParseFS(templateFiles, "*.tmpl"))

func portOf(address string) (string, error) {
	_, port, err := net.SplitHostPort(address)
	return port, err
}

// absence says why the product cannot be run, or is empty if it can.
func (p product) absence() string {
	if _, err := exec.LookPath(p.installed); p.installed != "" && err != nil {
		return fmt.Sprintf("%s was skipped: %s is not on the PATH (%s).", p.title, p.installed, p.installation)
	}
	return ""
}

// isJVM reports whether a contestant has a compiler to warm.
func (c contestant) isJVM() bool { return products[c].pom != "" }

// isGodwit reports whether a contestant is Godwit, in any form.
func (c contestant) isGodwit() bool { return !slices.Contains(rivals, c) }

// takesPart reports whether a contestant runs a workload. Only stock ActiveMQ is started afresh beside Godwit for the
// Java driver: tuning buys rate alone, and the others' figures would not be of the same configuration.
func (c contestant) takesPart(w workload) bool {
	switch {
	case c == networked || w.meshed:
		return c == networked && w.meshed
	case c.isReplicated():
		return slices.Contains(replicaRows, w.name)
	case c == storeFirst || c == withHistory:
		return w.durable && w.once != nil
	case c == guarded:
		return w.once != nil && w.needsJava() && !w.bridged
	case c == nats:
		return slices.Contains(natsRows, w.name)
	case w.godwitOnly:
		return c.isGodwit()
	case w.bridged:
		return c == stock || c == tuned || c.isGodwit()
	}
	needed := w.protocols
	if w.needsJava() {
		needed = []protocol{openWire}
	}
	if w.alone != nil && (c == tuned || w.needsJava() && c != stock && !c.isGodwit()) {
		return false
	}
	return !slices.ContainsFunc(needed, func(p protocol) bool { return !slices.Contains(products[c].speaks, p) })
}

// writeFiles writes the product's configuration into a folder.
func (p product) writeFiles(home string, settings map[string]any) error {
	for name, source := range p.files {
		path := filepath.Join(home, name)
		var text bytes.Buffer
		if err := templates.ExecuteTemplate(&text, source, settings); err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, text.Bytes(), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func godwitProduct(title string) product {
	return product{title: title, speaks: append(slices.Clone(activeMQProtocols), httpAPI), files: activeMQFiles, command: godwitCommand}
}

func godwitCommand(tools toolchain, home string) []string {
	return []string{tools.godwitBinary, "serve", "--config", filepath.Join(home, "activemq.xml"), "--data", filepath.Join(home, "data")}
}

func activeMQ(title string) product {
	command := func(tools toolchain, home string) []string {
		// The first three flags are those of the distribution's bin/setenv.
		return []string{
			"java", "-Xms64M", "-Xmx2G", "-XX:+ExitOnOutOfMemoryError", "-Dactivemq.data=" + filepath.Join(home, "data"),
			"-cp", filepath.Join(tools.root, "test", "interop", "activemq", "target", "lib", "*"),
			"godwit.activemq.Main", filepath.Join(home, "activemq.xml"),
		}
	}
	return product{title: title, speaks: activeMQProtocols, pom: "test/interop/activemq/pom.xml", files: activeMQFiles, command: command}
}

// artemisCommand has the heap of an instance that "artemis create" makes, and like that one logs no audit trail.
func artemisCommand(tools toolchain, home string) []string {
	return []string{
		"java", "-Xms512M", "-Xmx2G", "-XX:+UseG1GC", "-XX:+ExitOnOutOfMemoryError",
		"-Dorg.slf4j.simpleLogger.log.org.apache.activemq.audit=off",
		"-cp", filepath.Join(tools.root, "bench", "artemis", "target", "lib", "*"),
		"org.apache.activemq.artemis.core.server.embedded.Main", home,
	}
}

// rabbitMQCommand keeps the node from the system's files, and from Erlang's defaults: a port for other nodes on every
// interface, and a name server of its own making that stays behind. Naming the node at once spares it a test of that
// port on every interface. Told that it is under systemd, the script becomes the broker's process.
func rabbitMQCommand(_ toolchain, home string) []string {
	const node = "bench@localhost"
	return []string{
		"env", "HOME=" + home, "RUNNING_UNDER_SYSTEMD=true",
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(home, "none"), "RABBITMQ_ADVANCED_CONFIG_FILE=" + filepath.Join(home, "none.config"),
		"RABBITMQ_CONFIG_FILE=" + filepath.Join(home, "rabbitmq.conf"), "RABBITMQ_CONFIG_FILES=" + filepath.Join(home, "conf.d"),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(home, "data"), "RABBITMQ_LOG_BASE=" + home, "RABBITMQ_LOGS=-",
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(home, "plugins"),
		"RABBITMQ_ENABLED_PLUGINS=rabbitmq_stomp,rabbitmq_amqp1_0,rabbitmq_mqtt",
		"RABBITMQ_NODENAME=" + node, "ERL_CRASH_DUMP_SECONDS=0",
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		rabbitMQProgram, "-sname", node,
	}
}

// startNameServer runs Erlang's on a free loopback port. It returns the variable by which a node finds it.
func startNameServer(ctx context.Context) (variable string, stop func() error, err error) {
	const names protocol = "epmd"
	addresses, err := freeAddresses([]protocol{names})
	if err != nil {
		return "", nil, err
	}
	port, err := portOf(addresses[names])
	if err != nil {
		return "", nil, err
	}
	command := exec.CommandContext(ctx, "epmd", "-address", "127.0.0.1", "-port", port)
	if err := command.Start(); err != nil {
		return "", nil, err
	}
	return "ERL_EPMD_PORT=" + port, func() error { return kill(command) }, nil
}

func natsCommand(_ toolchain, home string) []string {
	return []string{natsProgram, "-c", filepath.Join(home, "nats.conf")}
}

func mosquittoCommand(_ toolchain, home string) []string {
	return []string{mosquittoProgram, "-c", filepath.Join(home, "mosquitto.conf")}
}
