package jolokia

// write sets an attribute, and returns the value that it had.
func (x *exchange) write(r *request) (any, error) {
	defer x.refresh()
	b, err := x.findOne(r.MBean)
	if err != nil {
		return nil, err
	}
	name, _ := r.Attribute.(string)
	a, found := b.class.attributes[name]
	switch {
	case !found:
		return nil, fail(notFound, noAttribute, "No such attribute: %.200s", name)
	case b.class.setters[name] == nil:
		return nil, fail(notFound, noAttribute, "Read-only attribute: %s", name)
	case r.Path != "":
		return nil, fail(badRequest, illegalArgument, "The value of %s has no parts for a path to name", name)
	}
	arguments, err := convert([]parameter{{"value", a.javaType}}, []any{r.Value})
	if err != nil {
		return nil, err
	}
	former := a.value(x, b)
	return former, b.class.setters[name](&call{x, b, arguments})
}

// The new value of an attribute, in each of the forms that admin takes.

func (c *call) newText() *string { return new(c.text("value")) }
func (c *call) newFlag() *bool   { return new(c.arguments["value"] == true) }
func (c *call) newLong() *int64  { return new(c.number("value")) }
func (c *call) newInt() *int     { return new(int(c.number("value"))) }
func (c *call) newInt32() *int32 { return new(int32(c.number("value"))) }

// ignoring adds setters for what only tunes ActiveMQ's own workings. Scripts set those to get what Godwit does anyway,
// so a write succeeds, and the log says that it had no effect.
func (s setters) ignoring(names ...string) setters {
	for _, name := range names {
		s[name] = func(c *call) error { return c.admin.IgnoreSetting(c.bean.keys.String(), name) }
	}
	return s
}
