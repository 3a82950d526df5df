package wire

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// AppendXML appends a frame of the newest version, without its prefix, in the form that Java's XStream reads.
// That sets no field but those it is given, so the ones that are null or zero are left out.
// The frame is one that an Encoder has written, which limits its depth. The reader trusts the Java packages that are named.
func AppendXML(text, frame []byte, trusted ...string) ([]byte, error) {
	w := xmlWriter{coder: coder{data: frame}, text: text, trusted: trusted}
	w.structure("", false)
	return w.text, w.finish()
}

// xmlWriter writes the XML of the frame that it reads.
type xmlWriter struct {
	coder
	text    []byte
	trusted []string
}

func (w *xmlWriter) add(parts ...string) {
	for _, part := range parts {
		w.text = append(w.text, part...)
	}
}

// structure writes an element that is named for its field, or else for its class.
func (w *xmlWriter) structure(name string, withClass bool) {
	var code byte
	w.byte(&code)
	described := classes().byCode[code]
	if described == nil {
		w.fail("type %d has no form in XML", code)
		return
	}
	if name == "" {
		name = described.name
	}
	w.add("<", name)
	if withClass {
		w.add(` class="`, described.name, `"`)
	}
	w.add(">")
	for _, f := range described.fields {
		before := len(w.text)
		if !f.array {
			w.value(f.name, f.kind)
		} else if w.present(false) {
			w.array(f.name)
		}
		if f.name == "-" {
			w.text = w.text[:before]
		}
	}
	if code == typeProducerInfo {
		w.add("<sentCount>0</sentCount>") // It is not on the wire, and ActiveMQ fails each send if it is null.
	}
	w.add("</", name, ">")
}

func (w *xmlWriter) array(name string) {
	var n uint16
	w.uint16(&n)
	w.add("<", name, ">")
	for ; n > 0 && w.err == nil; n-- {
		if w.present(false) {
			w.structure("", false)
		}
	}
	w.add("</", name, ">")
}

func (w *xmlWriter) value(name, kind string) {
	var text string
	switch kind {
	case "":
		if w.present(false) {
			w.characters(&text)
			w.escaped(name, text)
		}
	case "name":
		w.string(&text)
		w.escaped(name, text)
		w.add("<null/>")
	case "bool":
		if w.present(false) {
			w.add("<", name, ">true</", name, ">")
		}
	case "byte":
		var n byte
		w.byte(&n)
		w.number(name, int64(int8(n)))
	case "int":
		var n int32
		w.int32(&n)
		w.number(name, int64(n))
	case "long":
		var n int64
		w.int64(&n)
		w.number(name, n)
	default:
		if w.present(false) {
			w.object(name, kind)
		}
	}
}

func (w *xmlWriter) object(name, kind string) {
	switch kind {
	case "bytes":
		w.base64(name, w.long(nil))
	case "sequence":
		data := w.long(nil)
		w.add("<", name, ">")
		w.base64("data", data)
		w.number("length", int64(len(data)))
		w.add("</", name, ">")
	case "throwable":
		w.throwable(name)
	default:
		w.structure(name, kind == "*")
	}
}

// throwable names a class only if the client trusts it, because any other makes it drop its connection.
func (w *xmlWriter) throwable(name string) {
	var failure Exception
	w.string(&failure.Class)
	w.string(&failure.Message)
	if jakarta := strings.Replace(failure.Class, "javax.jms.", "jakarta.jms.", 1); w.trusts(jakarta) {
		failure.Class = jakarta
	} else if !w.trusts(failure.Class) {
		failure.Class = failure.Class[strings.LastIndexByte(failure.Class, '.')+1:]
		failure = Exception{"java.lang.Exception", failure.Error()}
	}
	w.add("<", name, ` class="`, failure.Class, `">`)
	w.escaped("detailMessage", failure.Message)
	w.add("<stackTrace/></", name, ">")
}

func (w *xmlWriter) trusts(class string) bool {
	return strings.HasPrefix(class, "org.apache.activemq.") || isWithin(class, w.trusted)
}

func isWithin(class string, packages []string) bool {
	return slices.ContainsFunc(packages, func(name string) bool { return strings.HasPrefix(class, name+".") })
}

func (w *xmlWriter) number(name string, n int64) {
	if n != 0 {
		w.add("<", name, ">")
		w.text = strconv.AppendInt(w.text, n, 10)
		w.add("</", name, ">")
	}
}

func (w *xmlWriter) base64(name string, data []byte) {
	w.add("<", name, ">")
	w.text = base64.StdEncoding.AppendEncode(w.text, data)
	w.add("</", name, ">")
}

// escaped writes control characters as XStream does, which XML's own rules would have replaced.
func (w *xmlWriter) escaped(name, text string) {
	w.add("<", name, ">")
	for _, character := range text {
		if character == '<' || character == '>' || character == '&' || unicode.IsControl(character) || character|1 == 0xFFFF {
			w.text = fmt.Appendf(w.text, "&#x%x;", character)
		} else {
			w.text = append(w.text, string(character)...)
		}
	}
	w.add("</", name, ">")
}
