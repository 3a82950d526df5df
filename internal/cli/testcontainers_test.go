package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestTestcontainersCanWaitForTheBroker(t *testing.T) {
	// The first two are set by the module for Java, and the others by that for Go.
	t.Setenv("ACTIVEMQ_CONNECTION_USER", "app")
	t.Setenv("ACTIVEMQ_CONNECTION_PASSWORD", "secret")
	t.Setenv("ACTIVEMQ_WEB_ADMIN_NAME", "ops")
	t.Setenv("ACTIVEMQ_WEB_ADMIN_PASSWORD", "sesame")
	t.Setenv("GODWIT_PASSWORD", "secret")
	ctx, stop := context.WithCancel(t.Context())
	logs, logged := io.Pipe()
	root := rootCommand()
	root.SetErr(logged)
	root.SetArgs([]string{"serve", "--config", writeConfig(t), "--data", t.TempDir(), "-Dtest.address=127.0.0.1:0", "--http", "127.0.0.1:0"})
	go func() { logged.CloseWithError(root.ExecuteContext(ctx)) }()

	awaited, url := regexp.MustCompile(`^.*Apache ActiveMQ.*started.*$`), regexp.MustCompile(`url=(\w+)(://\S+)`)
	urls, lines := map[string]string{}, bufio.NewScanner(logs)
	for lines.Scan() && !awaited.MatchString(lines.Text()) {
		if found := url.FindStringSubmatch(lines.Text()); found != nil {
			urls[found[1]] = found[1] + found[2]
		}
		if strings.Contains(lines.Text(), "the broker has started") {
			stop()
		}
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, logs)
	}()
	defer func() {
		stop()
		<-ended
	}()
	if !awaited.MatchString(lines.Text()) {
		t.Fatalf("no line matches %s: %v", awaited, lines.Err())
	}

	if output, err := execute(t, "send", "orders", "hello", "--url", urls["tcp"], "--user", "app"); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	request := testkit.Must(http.NewRequestWithContext(ctx, http.MethodGet, urls["http"]+"/api/jolokia/", nil))
	request.SetBasicAuth("ops", "sesame")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	testkit.NoError(t, err)
	testkit.NoError(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Errorf("Jolokia answers %s", response.Status)
	}
}

func TestTheImageOpensThePortsThatTestcontainersMaps(t *testing.T) {
	image := string(testkit.Must(os.ReadFile("../../Dockerfile")))
	exposed := regexp.MustCompile(`EXPOSE .*`).FindString(image)
	opened := image + string(testkit.Must(os.ReadFile("../../packaging/activemq.xml")))
	for _, port := range []string{"8161", "61616", "5672", "61613", "1883", "61614"} {
		if !strings.Contains(exposed, " "+port) || !strings.Contains(opened, ":"+port+`"`) {
			t.Errorf("port %s is not both exposed and opened", port)
		}
	}
}
