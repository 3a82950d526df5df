package message

var javaClasses = [...]string{
	NoBody: "ActiveMQMessage", TextBody: "ActiveMQTextMessage", BytesBody: "ActiveMQBytesMessage",
	MapBody: "ActiveMQMapMessage", StreamBody: "ActiveMQStreamMessage", ObjectBody: "ActiveMQObjectMessage",
}

// JavaClass returns the name of ActiveMQ's class for messages of the kind, by which advisories tell of them.
func (k BodyKind) JavaClass() string { return javaClasses[k] }
