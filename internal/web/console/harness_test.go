package console_test

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const (
	patience = 30 * time.Second
	password = "for both users"
)

func errorLog(tb testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(tb.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
}

var must = testkit.NoError

// browser is a user of the console who runs no script.
type browser struct {
	tb         testing.TB
	site, user string
	// origin, unless it is empty, is the page that makes the requests.
	origin string
	// agent, unless it is empty, is its User-Agent.
	agent string
}

// start returns the administrator of a new broker, and a STOMP client of it.
func start(tb testing.TB, clientID string) (browser, *client) {
	connector := server.DefaultConnector()
	connector.Scheme, connector.Listen.Address = "stomp", "127.0.0.1:0"
	folder, settings := tb.TempDir(), policy.DefaultSettings()
	kept := policy.Entry{Pattern: destination.Parse("kept.>", destination.Queue), Policy: policy.Default()}
	kept.Policy.History.Period = time.Hour
	settings.Policies = append(settings.Policies, kept)
	s, err := server.Start(tb.Context(), server.Options{
		DataDirectory: folder, Broker: settings, Connectors: []server.Connector{connector},
		Store: server.Store{Journal: filepath.Join(folder, "journal"), Spool: filepath.Join(folder, "spool"), SegmentBytes: 1 << 20, NoSync: true},
		HTTP:  server.HTTP{Address: "127.0.0.1:0", AdminPassword: password, ViewerPassword: password},
	}, errorLog(tb))
	must(tb, err)
	tb.Cleanup(func() { must(tb, s.Close()) })
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URLs()[0], "stomp://"))
	must(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	c := &client{tb, conn, bufio.NewReader(conn)}
	c.write("CONNECT", "", "accept-version:1.1", "client-id:"+clientID)
	c.await("CONNECTED")
	return browser{tb: tb, site: s.HTTPURL(), user: "admin"}, c
}

type client struct {
	tb    testing.TB
	conn  net.Conn
	input *bufio.Reader
}

func (c *client) write(command, body string, headers ...string) {
	_, err := fmt.Fprintf(c.conn, "%s\n%s\n\n%s\x00", command, strings.Join(headers, "\n"), body)
	must(c.tb, err)
}

// await skips frames until one of the command, which it returns.
func (c *client) await(command string) string {
	c.tb.Helper()
	must(c.tb, c.conn.SetReadDeadline(time.Now().Add(patience)))
	for {
		frame, err := c.input.ReadString(0)
		must(c.tb, err)
		if frame = strings.TrimLeft(frame, "\n"); strings.HasPrefix(frame, command) {
			return frame
		} else if strings.HasPrefix(frame, "ERROR") {
			c.tb.Fatal(frame)
		}
	}
}

func (c *client) call(command, body string, headers ...string) {
	c.tb.Helper()
	c.write(command, body, append(headers, "receipt:1")...)
	c.await("RECEIPT")
}

// fill sends messages whose bodies are #0; #1; and so on, and whose property n is that number.
func (c *client) fill(queue string, count int) {
	for n := range count {
		send := c.write
		if n == count-1 {
			send = c.call
		}
		send("SEND", fmt.Sprintf("#%d;", n), "destination:/queue/"+queue, "persistent:true", fmt.Sprint("n:", n))
	}
}

// kill makes a dead letter in an empty queue.
func (c *client) kill(queue, body string) {
	c.call("SEND", body, "destination:/queue/"+queue, "persistent:true")
	c.write("SUBSCRIBE", "", "destination:/queue/"+queue, "id:killer", "ack:client-individual")
	_, id, _ := strings.Cut(c.await("MESSAGE"), "\nmessage-id:")
	id, _, _ = strings.Cut(id, "\n")
	c.call("NACK", "", "subscription:killer", "message-id:"+id)
	c.call("UNSUBSCRIBE", "", "id:killer")
}

type page struct {
	browser
	*http.Response
	source string
	root   *html.Node
}

func (b browser) request(method, address string, form url.Values) page {
	b.tb.Helper()
	request, err := http.NewRequest(method, address, strings.NewReader(form.Encode()))
	must(b.tb, err)
	request.SetBasicAuth(b.user, password)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if b.origin != "" {
		request.Header.Set("Origin", b.origin)
	}
	if b.agent != "" {
		request.Header.Set("User-Agent", b.agent)
	}
	response, err := http.DefaultClient.Do(request)
	must(b.tb, err)
	source, err := io.ReadAll(response.Body)
	must(b.tb, err)
	must(b.tb, response.Body.Close())
	root, err := html.Parse(strings.NewReader(string(source)))
	must(b.tb, err)
	return page{b, response, string(source), root}
}

func (b browser) open(address string) page {
	b.tb.Helper()
	return b.request(http.MethodGet, b.site+"/admin/"+address, nil)
}

// await opens a page until it shows a text.
func (b browser) await(address, text string) page {
	b.tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if p := b.open(address); strings.Contains(textOf(p.root), text) || time.Now().After(deadline) {
			return p.shows(text)
		}
	}
}

func textOf(node *html.Node) string {
	var text strings.Builder
	for inner := range node.Descendants() {
		if inner.Type == html.TextNode {
			text.WriteString(inner.Data)
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func attribute(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func (p page) all(tag string) (found []*html.Node) {
	for node := range p.root.Descendants() {
		if node.Type == html.ElementNode && node.Data == tag {
			found = append(found, node)
		}
	}
	return found
}

// find returns the first element whose text starts with the label.
func (p page) find(tag, label string) *html.Node {
	p.tb.Helper()
	for _, node := range p.all(tag) {
		if strings.HasPrefix(textOf(node), label) {
			return node
		}
	}
	p.tb.Fatalf("%s has no <%s> %q: %s", p.Request.URL, tag, label, textOf(p.root))
	return nil
}

func (p page) resolve(reference string) string {
	address, err := p.Request.URL.Parse(reference)
	must(p.tb, err)
	return address.String()
}

func (p page) follow(label string) page {
	p.tb.Helper()
	return p.request(http.MethodGet, p.resolve(attribute(p.find("a", label), "href")), nil)
}

// press submits the form of a button, with pairs of a field's name and its value.
func (p page) press(label string, pairs ...string) page {
	p.tb.Helper()
	button, fields := p.find("button", label), url.Values{}
	if name := attribute(button, "name"); name != "" {
		fields.Set(name, attribute(button, "value"))
	}
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(p.source, `name="`+pairs[i]+`"`) {
			p.tb.Fatalf("%s has no field %s", p.Request.URL, pairs[i])
		}
		fields.Add(pairs[i], pairs[i+1])
	}
	form := button
	for form.Data != "form" {
		form = form.Parent
	}
	return p.request(http.MethodPost, p.resolve(attribute(form, "action")), fields)
}

// pressToCreate submits a form that names a destination which does not exist, and then agrees to its creation.
func (p page) pressToCreate(label string, pairs ...string) page {
	p.tb.Helper()
	return p.press(label, pairs...).is(http.StatusConflict).shows("does not exist").press(label, pairs...)
}

// finish waits for the task on the page.
func (p page) finish(result string) {
	p.tb.Helper()
	p.await("tasks?"+p.is(http.StatusOK).Request.URL.RawQuery, "finished").shows(result)
}

func (p page) is(status int) page {
	p.tb.Helper()
	if p.StatusCode != status {
		p.tb.Fatalf("%s has the status %d, want %d: %s", p.Request.URL, p.StatusCode, status, textOf(p.root))
	}
	return p
}

func (p page) shows(texts ...string) page {
	p.tb.Helper()
	for _, text := range texts {
		if !strings.Contains(textOf(p.root), text) {
			p.tb.Fatalf("%s does not show %q: %s", p.Request.URL, text, textOf(p.root))
		}
	}
	return p
}

// rows returns the cells that have a class.
func (p page) rows(class string) (cells []string) {
	for _, cell := range p.all("td") {
		if strings.Contains(attribute(cell, "class"), class) {
			cells = append(cells, textOf(cell))
		}
	}
	return cells
}

func (p page) lists(bodies string) page {
	p.tb.Helper()
	if got := strings.Join(p.rows("clip"), ""); got != bodies {
		p.tb.Fatalf("%s lists %q, want %q", p.Request.URL, got, bodies)
	}
	return p
}

// ticks returns the keys of the messages that can be ticked.
func (p page) ticks() (keys []string) {
	for _, input := range p.all("input") {
		if attribute(input, "name") == "id" {
			keys = append(keys, attribute(input, "value"))
		}
	}
	return keys
}
