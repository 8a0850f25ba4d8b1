(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(enum_declaration name: (_) @name) @enum
(enum_body [(property_identifier) @name @constant (enum_assignment name: (property_identifier) @name) @constant])
(type_alias_declaration name: (_) @name) @type
(internal_module name: (identifier) @name) @namespace
(function_signature name: (_) @name) @declaration
(method_signature name: (property_identifier) @name) @function
(abstract_method_signature name: (property_identifier) @name) @function
(public_field_definition name: [(property_identifier) (private_property_identifier)] @name) @field
(interface_body (property_signature name: (property_identifier) @name) @field)
(type_alias_declaration value: (object_type (property_signature name: (property_identifier) @name) @field))
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name) @attribute
