<types>
  <!-- As much of WS-Addressing 1.0 and WS-BaseNotification 1.3 as the broker acts on. -->
  <xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:wsa="http://www.w3.org/2005/08/addressing"
             targetNamespace="http://www.w3.org/2005/08/addressing" elementFormDefault="qualified">
    <xs:complexType name="Elements"><xs:sequence>
      <xs:any processContents="lax" minOccurs="0" maxOccurs="unbounded"/>
    </xs:sequence></xs:complexType>
    <xs:complexType name="EndpointReferenceType"><xs:sequence>
      <xs:element name="Address" type="xs:anyURI"/>
      <xs:element name="ReferenceParameters" type="wsa:Elements" minOccurs="0"/>
      <xs:element name="Metadata" type="wsa:Elements" minOccurs="0"/>
    </xs:sequence></xs:complexType>
  </xs:schema>
  <xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:wsa="http://www.w3.org/2005/08/addressing"
             xmlns:wsnt="http://docs.oasis-open.org/wsn/b-2"
             targetNamespace="http://docs.oasis-open.org/wsn/b-2" elementFormDefault="qualified">
    <xs:import namespace="http://www.w3.org/2005/08/addressing"/>
    <xs:complexType name="Expression"><xs:simpleContent><xs:extension base="xs:string">
      <xs:attribute name="Dialect" type="xs:anyURI"/>
    </xs:extension></xs:simpleContent></xs:complexType>
    <xs:simpleType name="AbsoluteOrRelativeTimeType"><xs:union memberTypes="xs:dateTime xs:duration"/></xs:simpleType>
    <xs:complexType name="Empty"/>
    <xs:complexType name="Payload"><xs:sequence>
      <xs:any processContents="lax"/>
    </xs:sequence></xs:complexType>
    <xs:complexType name="FilterType"><xs:sequence>
      <xs:element name="TopicExpression" type="wsnt:Expression" minOccurs="0"/>
      <xs:element name="MessageContent" type="wsnt:Expression" minOccurs="0" maxOccurs="8"/>
    </xs:sequence></xs:complexType>
    <xs:complexType name="SubscriptionPolicyType"><xs:sequence>
      <xs:element name="UseRaw" type="wsnt:Empty" minOccurs="0"/>
    </xs:sequence></xs:complexType>
    <xs:complexType name="NotificationMessageHolderType"><xs:sequence>
      <xs:element name="SubscriptionReference" type="wsa:EndpointReferenceType" minOccurs="0"/>
      <xs:element name="Topic" type="wsnt:Expression" minOccurs="0"/>
      <xs:element name="ProducerReference" type="wsa:EndpointReferenceType" minOccurs="0"/>
      <xs:element name="Message" type="wsnt:Payload"/>
    </xs:sequence></xs:complexType>

    <xs:element name="Notify"><xs:complexType><xs:sequence>
      <xs:element name="NotificationMessage" type="wsnt:NotificationMessageHolderType" maxOccurs="unbounded"/>
    </xs:sequence></xs:complexType></xs:element>
    <xs:element name="Subscribe"><xs:complexType><xs:sequence>
      <xs:element name="ConsumerReference" type="wsa:EndpointReferenceType"/>
      <xs:element name="Filter" type="wsnt:FilterType" minOccurs="0"/>
      <xs:element name="InitialTerminationTime" type="wsnt:AbsoluteOrRelativeTimeType" minOccurs="0" nillable="true"/>
      <xs:element name="SubscriptionPolicy" type="wsnt:SubscriptionPolicyType" minOccurs="0"/>
    </xs:sequence></xs:complexType></xs:element>
    <xs:element name="SubscribeResponse"><xs:complexType><xs:sequence>
      <xs:element name="SubscriptionReference" type="wsa:EndpointReferenceType"/>
      <xs:element name="CurrentTime" type="xs:dateTime"/>
      <xs:element name="TerminationTime" type="xs:dateTime" nillable="true"/>
    </xs:sequence></xs:complexType></xs:element>
    <xs:element name="GetCurrentMessage"><xs:complexType><xs:sequence>
      <xs:element name="Topic" type="wsnt:Expression"/>
    </xs:sequence></xs:complexType></xs:element>
    <xs:element name="GetCurrentMessageResponse" type="wsnt:Payload"/>
    <xs:element name="Renew"><xs:complexType><xs:sequence>
      <xs:element name="TerminationTime" type="wsnt:AbsoluteOrRelativeTimeType" nillable="true"/>
    </xs:sequence></xs:complexType></xs:element>
    <xs:element name="RenewResponse"><xs:complexType><xs:sequence>
      <xs:element name="TerminationTime" type="xs:dateTime" nillable="true"/>
      <xs:element name="CurrentTime" type="xs:dateTime"/>
    </xs:sequence></xs:complexType></xs:element>
    <xs:element name="CreatePullPoint"><xs:complexType>
      <xs:attribute name="pullPointQueueName" type="xs:string" form="qualified"/>
    </xs:complexType></xs:element>
    <xs:element name="CreatePullPointResponse"><xs:complexType><xs:sequence>
      <xs:element name="PullPoint" type="wsa:EndpointReferenceType"/>
    </xs:sequence></xs:complexType></xs:element>
    <xs:element name="GetMessages"><xs:complexType><xs:sequence>
      <xs:element name="MaximumNumber" type="xs:nonNegativeInteger" minOccurs="0"/>
    </xs:sequence></xs:complexType></xs:element>
    <xs:element name="GetMessagesResponse"><xs:complexType><xs:sequence>
      <xs:element name="NotificationMessage" type="wsnt:NotificationMessageHolderType" minOccurs="0" maxOccurs="unbounded"/>
    </xs:sequence></xs:complexType></xs:element>
    <xs:element name="Unsubscribe" type="wsnt:Empty"/>
    <xs:element name="UnsubscribeResponse" type="wsnt:Empty"/>
    <xs:element name="PauseSubscription" type="wsnt:Empty"/>
    <xs:element name="PauseSubscriptionResponse" type="wsnt:Empty"/>
    <xs:element name="ResumeSubscription" type="wsnt:Empty"/>
    <xs:element name="ResumeSubscriptionResponse" type="wsnt:Empty"/>
    <xs:element name="DestroyPullPoint" type="wsnt:Empty"/>
    <xs:element name="DestroyPullPointResponse" type="wsnt:Empty"/>
  </xs:schema>
</types>
