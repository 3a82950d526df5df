package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/godwit-mq/godwit/internal/testkit/netns"
)

// tmpfsMagic is the file system type of tmpfs, from statfs(2).
const tmpfsMagic = 0x01021994

// password is that of the key store and of the login in a secure run.
const password = "benchmark"

// toolchain knows where the programs and the output are. Its paths are absolute, but for a prebuilt binary.
type toolchain struct {
	root         string
	out          string
	godwitBinary string
	// keys is the key store of a secure run, and otherwise empty.
	keys string
	// hosts are there if groups are measured.
	hosts []netns.Host
}

func locateTools(ctx context.Context, chosen options) (toolchain, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return toolchain{}, fmt.Errorf("finding the repository: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	out, err := filepath.Abs(cmp.Or(chosen.out, filepath.Join(root, "bench", "out")))
	if err != nil {
		return toolchain{}, err
	}
	tools := toolchain{root: root, out: out, godwitBinary: cmp.Or(chosen.godwitBinary, toolchain{out: out}.ownBuild())}
	if chosen.Secure {
		tools.keys = filepath.Join(out, "keys.p12")
	}
	return tools, nil
}

// ownBuild is where Godwit is built, unless a binary is given.
func (t toolchain) ownBuild() string { return filepath.Join(t.out, "godwit") }

// build prepares the output folder and the programs that this run needs.
func (t toolchain) build(ctx context.Context, chosen options) error {
	if err := t.prepareOut(); err != nil {
		return err
	}
	var steps [][]string
	if slices.ContainsFunc(chosen.brokers, func(c contestant) bool { return c.isGodwit() && c != baseline }) && chosen.godwitBinary == "" {
		steps = append(steps, []string{"env", "CGO_ENABLED=0", "go", "build", "-o", t.godwitBinary, "./cmd/godwit"})
	}
	if chosen.Secure {
		steps = append(steps, []string{"rm", "-f", t.keys}, []string{
			"keytool", "-genkeypair", "-keyalg", "EC", "-dname", "CN=bench", "-ext", "san=ip:127.0.0.1", "-keystore", t.keys, "-storepass", password,
		})
	}
	var poms []string
	for _, entrant := range chosen.brokers {
		if pom := products[entrant].pom; pom != "" && !slices.Contains(poms, pom) && slices.ContainsFunc(chosen.workloads, entrant.takesPart) {
			poms = append(poms, pom)
		}
	}
	if slices.ContainsFunc(chosen.workloads, workload.needsJava) {
		poms = append(poms, "bench/driver/pom.xml")
	}
	for _, pom := range poms {
		if !chosen.built {
			steps = append(steps, []string{"mvn", "-B", "-q", "-f", pom, "package"})
		}
	}
	for _, step := range steps {
		log.Println(strings.Join(step, " "))
		if err := t.run(ctx, step...); err != nil {
			return err
		}
	}
	return nil
}

// run runs a command in the repository, whose output matters only if it fails.
func (t toolchain) run(ctx context.Context, line ...string) error {
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Dir = t.root
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(line, " "), err, output)
	}
	return nil
}

func (t toolchain) prepareOut() error {
	if err := os.MkdirAll(t.out, 0o750); err != nil {
		return err
	}
	var fileSystem syscall.Statfs_t
	if err := syscall.Statfs(t.out, &fileSystem); err != nil {
		return fmt.Errorf("%s: %w", t.out, err)
	}
	if fileSystem.Type == tmpfsMagic {
		return fmt.Errorf("%s is on tmpfs, where a sync costs nothing: give -out a folder on a real disk", t.out)
	}
	return nil
}

// allowAllFiles raises the limit of open files, so that the brokers inherit it. Go would do so for this process only.
func allowAllFiles() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

func (t toolchain) driverCommand() ([]string, error) {
	target := filepath.Join(t.root, "bench", "driver", "target")
	libraries, err := os.ReadFile(filepath.Join(target, "classpath"))
	if err != nil {
		return nil, err
	}
	// The serial collector has the cheapest barriers and no background threads to take CPU from the broker.
	return []string{
		"java", "-XX:+UseSerialGC", "-Xms3g", "-Xmx3g", "-Xmn512m", "-XX:+AlwaysPreTouch",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Djavax.net.ssl.trustStore=" + t.keys, "-Djavax.net.ssl.trustStorePassword=" + password,
		"-cp", filepath.Join(target, "classes") + ":" + string(libraries), "godwit.bench.Driver",
	}, nil
}
