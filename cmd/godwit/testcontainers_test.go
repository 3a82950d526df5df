//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func imageFile(name string) string { return string(testkit.Must(os.ReadFile("../../" + name))) }

// runImage runs the image's command with only these variables. Its paths lead into a folder, and its ports are free ones on loopback.
func runImage(t *testing.T, variables ...string) *site {
	t.Parallel()
	s := newSite(t, "1mb", "")
	configuration := regexp.MustCompile(`:\d+"`).ReplaceAllString(imageFile("packaging/activemq.xml"), `:0"`)
	s.must(os.WriteFile(s.path("activemq.xml"), []byte(configuration), 0o600))
	command := regexp.MustCompile(`(?m)^ENTRYPOINT \["/usr/bin/godwit"]\nCMD (.*)`).FindStringSubmatch(imageFile("Dockerfile"))[1]
	inside := strings.NewReplacer("/etc/godwit", s.folder, "/var/lib/godwit", s.path("data"), "0.0.0.0:8161", "127.0.0.1:0")
	var arguments []string
	s.must(json.Unmarshal([]byte(inside.Replace(command)), &arguments))
	log, err := os.Create(s.path("log"))
	s.must(err)
	broker := exec.CommandContext(s.ctx, binary, arguments...)
	broker.Env, broker.Stderr = append([]string{"GODWIT_BIND=127.0.0.1"}, variables...), log
	s.must(errors.Join(broker.Start(), log.Close()))
	t.Cleanup(func() { _ = broker.Wait() }) // The context has killed it by then.
	return s
}

// logged waits for a line, and returns what the expression's last group has matched.
func (s *site) logged(expression string) string {
	s.Helper()
	var found []string
	line := regexp.MustCompile(expression)
	s.await("the log has "+expression, func() bool {
		found = line.FindStringSubmatch(s.log())
		return found != nil
	})
	return found[len(found)-1]
}

// logIn does not wait: the port has to be open.
func (s *site) logIn(user, password string) error {
	address := regexp.MustCompile(`url=auto(://\S+)`).FindStringSubmatch(s.log())
	if address == nil {
		return errors.New("the connector is not open")
	}
	conn, err := client.Dial(s.ctx, client.Options{URL: "tcp" + address[1], User: user, Password: password})
	if err != nil {
		return err
	}
	return conn.Close()
}

// The module waits for this line, and then for nothing more.
func TestTestcontainersForJavaCanWaitForTheImage(t *testing.T) {
	s := runImage(t, "ACTIVEMQ_CONNECTION_USER=app", "ACTIVEMQ_CONNECTION_PASSWORD=secret")
	s.logged(`.*Apache ActiveMQ.*started.*`)
	s.must(s.logIn("app", "secret"))
	if s.logIn("app", "wrong") == nil {
		t.Error("the password is not checked")
	}
}

// The module asks for Jolokia's version as admin:admin, whatever login it has been given. Its wait for the connector's
// port proves nothing without a shell in the image, since Docker accepts connections in the broker's place.
func TestTestcontainersForGoCanWaitForTheImage(t *testing.T) {
	for name, variables := range map[string][]string{
		"by default":                {"ACTIVEMQ_WEB_ADMIN_NAME=admin", "ACTIVEMQ_WEB_ADMIN_PASSWORD=admin"},
		"with WithAdminCredentials": {"ACTIVEMQ_WEB_ADMIN_NAME=ops", "ACTIVEMQ_WEB_ADMIN_PASSWORD=sesame", "GODWIT_ADMIN_PASSWORD=admin"},
	} {
		t.Run(name, func(t *testing.T) {
			s := runImage(t, append(variables, "ACTIVEMQ_BROKER_NAME=localhost")...)
			request := testkit.Must(http.NewRequestWithContext(s.ctx, http.MethodGet, s.logged(`url=(http://\S+)\s`)+"/api/jolokia/version", nil))
			request.SetBasicAuth("admin", "admin")
			response, err := http.DefaultClient.Do(request)
			s.must(err)
			s.must(response.Body.Close())
			if response.StatusCode != http.StatusOK {
				t.Fatalf("Jolokia answers %s", response.Status)
			}
			s.must(s.logIn("", ""))
		})
	}
}

func TestTheImageOpensThePortsThatTestcontainersMaps(t *testing.T) {
	image := imageFile("Dockerfile")
	exposed, opened := regexp.MustCompile(`EXPOSE .*`).FindString(image), image+imageFile("packaging/activemq.xml")
	for _, port := range []string{"8161", "61616", "5672", "61613", "1883", "61614"} {
		if !strings.Contains(exposed, " "+port) || !strings.Contains(opened, ":"+port+`"`) {
			t.Errorf("port %s is not both exposed and opened", port)
		}
	}
}
