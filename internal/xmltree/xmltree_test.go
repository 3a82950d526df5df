package xmltree_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/xmltree"
)

var limits = xmltree.Limits{Bytes: 200_000, Depth: 4, Nodes: 10}

func TestAChildIsWrittenWithTheNamespacesThatItInherits(t *testing.T) {
	const document = "\uFEFF" + `<?xml version="1.0"?><a xmlns="u" xmlns:p="v"><p:b k='"'>1<!-- no --><![CDATA[<]]><c/>2</p:b></a> `
	root, err := xmltree.Parse(strings.NewReader(document), limits)
	if err != nil {
		t.Fatal(err)
	}
	b := root.Child("v", "b")
	if b.Attribute("k") != `"` || b.Child("u", "c") == nil || b.Namespaces()["p"] != "v" || root.ChildText("v", "b") != "1<" {
		t.Errorf("read %+v", b)
	}
	if got, want := string(b.Append(nil)), `<p:b xmlns="u" xmlns:p="v" k="&#34;">1&lt;<c></c>2</p:b>`; got != want {
		t.Errorf("wrote %s, want %s", got, want)
	}
}

func TestBadXMLIsRefusedWithItsCause(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	for document, cause := range map[string]string{
		`<!DOCTYPE a [<!ENTITY e SYSTEM "x">]><a/>`: "DOCTYPE", `<a>&e;</a>`: "entity",
		`<a><a><a><a><a/></a></a></a></a>`: "4 deep", "<a>" + strings.Repeat("<b/>", 10) + "</a>": "10 elements",
		"<a>" + long + long + long + "</a>": "200000 bytes", "<a>x<![CDATA[]]><b k='" + long + "'/></a>": "a tag",
		`<a></b>`: "closes", `<p:a/>`: "prefix", `<a p:k=""/>`: "prefix", `<a><b xmlns:p="u"/><p:c/></a>`: "prefix",
		`<a k="" k=""/>`: "repeats", `<a xmlns:p=""/>`: "binds", `<a/><a/>`: "after its root", `x<a/>`: "text", `</a>`: "end tag",
		`<a>`: "EOF", ``: "EOF", `<?xml version="1.0" encoding="GBK"?><a/>`: "only UTF-8",
	} {
		if _, err := xmltree.Parse(strings.NewReader(document), limits); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60s: got %v, want %q", document, err, cause)
		}
	}
	if _, err := xmltree.Parse(strings.NewReader("<a>"+long+"<![CDATA[<"+long+"]]></a>"), limits); err != nil {
		t.Errorf("long text is no tag: %v", err)
	}
}

func TestEachChildOfAStreamHasTheLimitsToItself(t *testing.T) {
	input := strings.NewReader("<s>" + strings.Repeat(" <m>0123456789</m>", 50) + "</s>rest")
	r := xmltree.NewReader(input, xmltree.Limits{Bytes: 18, Depth: 1, Nodes: 1})
	if _, err := r.Open(); err != nil {
		t.Fatal(err)
	}
	for range 50 {
		if child, err := r.Next(); err != nil || child.Text != "0123456789" {
			t.Fatalf("got %+v, %v", child, err)
		}
	}
	child, err := r.Next()
	if rest, _ := io.ReadAll(input); child != nil || err != nil || string(rest) != "rest" {
		t.Errorf("at the end: %+v, %v, and %q unread", child, err, rest)
	}
}

func FuzzWhatWasReadIsWrittenAndReadAlike(f *testing.F) {
	f.Add([]byte(`<a xmlns="u" xmlns:p="v" xml:lang="en"><p:b p:k="&#10;">1<![CDATA[<]]><c xmlns=""/>2</p:b></a>`))
	f.Fuzz(func(t *testing.T, document []byte) {
		root, err := xmltree.Parse(bytes.NewReader(document), limits)
		if err != nil {
			return
		}
		for _, e := range append(root.Children, root) {
			written := e.Append(nil)
			again, err := xmltree.Parse(bytes.NewReader(written), limits)
			if !errors.Is(err, xmltree.ErrLimit) && (err != nil || !again.Is(e.Space, e.Local) || !bytes.Equal(again.Append(nil), written)) {
				t.Fatalf("%q was written as %q: %v", document, written, err)
			}
		}
	})
}
