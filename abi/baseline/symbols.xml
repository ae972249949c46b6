<abi-corpus version='2.1' soname='libckplan.so.1'>
  <elf-function-symbols>
    <elf-symbol name='ck_abi_version' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_allocate' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_copy' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_devices_json' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_free' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_kernels_json' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_last_error' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_ops_json' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_bind_scratch' version='CKPLAN_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_clone' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_create' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_destroy' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_execute' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_execute_with' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_get_info' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_get_launch' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_get_scalar' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_get_tensor' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_json' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_set_scalar_int' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_set_scalar_real' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_set_tensor' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_set_workspace' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_plan_tune' version='CKPLAN_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_register_kernel' version='CKPLAN_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_status_name' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_synchronize' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
    <elf-symbol name='ck_version' version='CKPLAN_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
  </elf-function-symbols>
  <abi-instr address-size='64' path='entry_points.cpp' language='LANG_C_plus_plus_14'>
    <type-decl name='char' size-in-bits='8' id='a84c031d' />
    <type-decl name='double' size-in-bits='64' id='a0eb0f08' />
    <enum-decl name='ck_status' id='9187b35d'>
      <underlying-type type-id='9cac1fee' />
      <enumerator name='CK_OK' value='0' />
      <enumerator name='CK_ERROR_INVALID_ARGUMENT' value='1' />
      <enumerator name='CK_ERROR_INVALID_HANDLE' value='2' />
      <enumerator name='CK_ERROR_UNSUPPORTED' value='3' />
      <enumerator name='CK_ERROR_UNBOUND_SLOT' value='4' />
      <enumerator name='CK_ERROR_NO_DEVICE' value='5' />
      <enumerator name='CK_ERROR_OUT_OF_MEMORY' value='6' />
      <enumerator name='CK_ERROR_RUNTIME' value='7' />
      <enumerator name='CK_ERROR_INTERNAL' value='8' />
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='95e97e5e' />
    <array-type-def dimensions='1' type-id='3ff5601b' size-in-bits='96' id='e86b43ed'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2' />
    </array-type-def>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='512' id='e9d3a943'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1' />
    </array-type-def>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f' />
    <class-decl name='ck_arguments' size-in-bits='448' is-struct='yes' visibility='default' id='e8717a90'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tensors' type-id='7acd98a2' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='tensor_count' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='scalars' type-id='6d1b7303' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='scalar_count' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='workspace' type-id='eaa32e2f' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='workspace_bytes' type-id='b59d7dce' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_attribute' size-in-bits='512' is-struct='yes' visibility='default' id='401b88e4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='kind' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='integer' type-id='9da381c4' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='real' type-id='a0eb0f08' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='word' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='list' type-id='505bed1a' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='list_length' type-id='b59d7dce' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_kernel' size-in-bits='512' is-struct='yes' visibility='default' id='8b894769'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='backend' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='key' type-id='9fb4f6b0' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='priority' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='supports' type-id='ade69981' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='run' type-id='4baffa24' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_kernel_call' size-in-bits='448' is-struct='yes' visibility='default' id='1fdeaac6'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='device' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='tensors' type-id='7acd98a2' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='integers' type-id='505bed1a' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='reals' type-id='a6370261' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='workspace' type-id='eaa32e2f' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_kernel_key' size-in-bits='768' is-struct='yes' visibility='default' id='d375c0e9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='op' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='types' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='layouts' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='epilogue' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='architecture' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='tile_shape' type-id='e86b43ed' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='wave_shape' type-id='e86b43ed' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='warp_tile_shape' type-id='e86b43ed' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='stages' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='is_persistent' type-id='3ff5601b' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_kernel_offer' size-in-bits='320' is-struct='yes' visibility='default' id='0790e4f4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='estimated_us' type-id='a0eb0f08' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='workspace_bytes' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='grid' type-id='6f7eb9e8' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='block_size' type-id='8f92235e' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_launch_info' size-in-bits='256' is-struct='yes' visibility='default' id='b62adc6c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='kernel' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='grid' type-id='6f7eb9e8' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='block_size' type-id='8f92235e' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_plan_info' size-in-bits='640' is-struct='yes' visibility='default' id='f6d09e04'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='op' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='device' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='kernel' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='launch_count' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='tensor_slots' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='scalar_slots' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='required_tensors' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='required_scalars' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='workspace_bytes' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='flops' type-id='a0eb0f08' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='bytes' type-id='a0eb0f08' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_problem' size-in-bits='576' is-struct='yes' visibility='default' id='7735d7e3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='op' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='architecture' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='compute_units' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='attributes' type-id='cae36610' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='attribute_count' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='tensors' type-id='042207ca' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='tensor_count' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='flops' type-id='a0eb0f08' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_scalar' size-in-bits='256' is-struct='yes' visibility='default' id='36735148'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='slot' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='kind' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='integer' type-id='9da381c4' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='real' type-id='a0eb0f08' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_scalar_info' size-in-bits='320' is-struct='yes' visibility='default' id='7345c735'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='use' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='kind' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='integer' type-id='9da381c4' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='real' type-id='a0eb0f08' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_tensor_info' size-in-bits='1280' is-struct='yes' visibility='default' id='96494bd6'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='use' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='direction' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='dtype' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='rank' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='shape' type-id='e9d3a943' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='strides' type-id='e9d3a943' visibility='default' />
      </data-member>
    </class-decl>
    <class-decl name='ck_tune_options' size-in-bits='320' is-struct='yes' visibility='default' id='fa713ca3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='seconds' type-id='a0eb0f08' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='is_dry_run' type-id='3ff5601b' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='progress' type-id='8102f025' visibility='default' />
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default' />
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65' />
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2' />
    <typedef-decl name='__uint32_t' type-id='f0981eec' id='62f1140c' />
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f' />
    <typedef-decl name='ck_arguments' type-id='e8717a90' id='c7ee6d35' />
    <typedef-decl name='ck_attribute' type-id='401b88e4' id='32676dfd' />
    <typedef-decl name='ck_kernel' type-id='8b894769' id='d9dbd05e' />
    <typedef-decl name='ck_kernel_call' type-id='1fdeaac6' id='be56afa3' />
    <typedef-decl name='ck_kernel_key' type-id='d375c0e9' id='8517a30a' />
    <typedef-decl name='ck_kernel_offer' type-id='0790e4f4' id='3176b927' />
    <typedef-decl name='ck_launch_info' type-id='b62adc6c' id='163af8a5' />
    <typedef-decl name='ck_plan' type-id='9c313c2d' id='d17f5880' />
    <typedef-decl name='ck_plan_info' type-id='f6d09e04' id='d7e3107d' />
    <typedef-decl name='ck_problem' type-id='7735d7e3' id='a003766e' />
    <typedef-decl name='ck_scalar' type-id='36735148' id='288047eb' />
    <typedef-decl name='ck_scalar_info' type-id='7345c735' id='cc19db40' />
    <typedef-decl name='ck_status' type-id='9187b35d' id='31c510f1' />
    <typedef-decl name='ck_tensor_info' type-id='96494bd6' id='1e548577' />
    <typedef-decl name='ck_tune_options' type-id='fa713ca3' id='a5f81924' />
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b' />
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4' />
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce' />
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e' />
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d' />
    <array-type-def dimensions='1' type-id='8f92235e' size-in-bits='96' id='6f7eb9e8'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2' />
    </array-type-def>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee' />
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eec' />
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb' />
    <pointer-type-def type-id='3176b927' size-in-bits='64' id='cb6e1cd2' />
    <pointer-type-def type-id='163af8a5' size-in-bits='64' id='74dde0fa' />
    <pointer-type-def type-id='d17f5880' size-in-bits='64' id='722bccef' />
    <pointer-type-def type-id='d7e3107d' size-in-bits='64' id='1508d742' />
    <pointer-type-def type-id='cc19db40' size-in-bits='64' id='ff5829d5' />
    <pointer-type-def type-id='1e548577' size-in-bits='64' id='661868ec' />
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938' />
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756' />
    <pointer-type-def type-id='f6f7f845' size-in-bits='64' id='ade69981' />
    <pointer-type-def type-id='2018c95a' size-in-bits='64' id='4baffa24' />
    <pointer-type-def type-id='80f4b756' size-in-bits='64' id='7d3cd834' />
    <qualified-type-def type-id='c7ee6d35' const='yes' id='8a3ac925' />
    <pointer-type-def type-id='8a3ac925' size-in-bits='64' id='a98a829d' />
    <qualified-type-def type-id='32676dfd' const='yes' id='b266f24d' />
    <pointer-type-def type-id='b266f24d' size-in-bits='64' id='3f0f9825' />
    <qualified-type-def type-id='3f0f9825' const='yes' id='c08b0b9a' />
    <pointer-type-def type-id='c08b0b9a' size-in-bits='64' id='cae36610' />
    <qualified-type-def type-id='d9dbd05e' const='yes' id='ed68558e' />
    <pointer-type-def type-id='ed68558e' size-in-bits='64' id='5f3ed12c' />
    <qualified-type-def type-id='be56afa3' const='yes' id='3f3bea53' />
    <pointer-type-def type-id='3f3bea53' size-in-bits='64' id='04521c7b' />
    <qualified-type-def type-id='8517a30a' const='yes' id='87581cba' />
    <pointer-type-def type-id='87581cba' size-in-bits='64' id='9fb4f6b0' />
    <qualified-type-def type-id='a003766e' const='yes' id='db0b0ade' />
    <pointer-type-def type-id='db0b0ade' size-in-bits='64' id='c6623e1c' />
    <qualified-type-def type-id='288047eb' const='yes' id='0eff6efb' />
    <pointer-type-def type-id='0eff6efb' size-in-bits='64' id='6d1b7303' />
    <qualified-type-def type-id='1e548577' const='yes' id='53eece67' />
    <pointer-type-def type-id='53eece67' size-in-bits='64' id='6deec337' />
    <qualified-type-def type-id='6deec337' const='yes' id='1bc45f64' />
    <pointer-type-def type-id='1bc45f64' size-in-bits='64' id='042207ca' />
    <qualified-type-def type-id='a5f81924' const='yes' id='0c14f474' />
    <pointer-type-def type-id='0c14f474' size-in-bits='64' id='62fcaffa' />
    <qualified-type-def type-id='a0eb0f08' const='yes' id='c80c3491' />
    <pointer-type-def type-id='c80c3491' size-in-bits='64' id='a6370261' />
    <qualified-type-def type-id='9da381c4' const='yes' id='f07b7694' />
    <pointer-type-def type-id='f07b7694' size-in-bits='64' id='505bed1a' />
    <pointer-type-def type-id='fda39aa9' size-in-bits='64' id='8102f025' />
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f' />
    <qualified-type-def type-id='eaa32e2f' const='yes' id='83be723c' />
    <pointer-type-def type-id='83be723c' size-in-bits='64' id='7acd98a2' />
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df' />
    <type-decl name='void' id='48b5725f' />
    <function-decl name='ck_version' mangled-name='ck_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_version@@CKPLAN_1.0'>
      <return type-id='80f4b756' />
    </function-decl>
    <function-decl name='ck_abi_version' mangled-name='ck_abi_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_abi_version@@CKPLAN_1.0'>
      <return type-id='8f92235e' />
    </function-decl>
    <function-decl name='ck_status_name' mangled-name='ck_status_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_status_name@@CKPLAN_1.0'>
      <parameter type-id='31c510f1' />
      <return type-id='80f4b756' />
    </function-decl>
    <function-decl name='ck_last_error' mangled-name='ck_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_last_error@@CKPLAN_1.0'>
      <return type-id='80f4b756' />
    </function-decl>
    <function-decl name='ck_devices_json' mangled-name='ck_devices_json' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_devices_json@@CKPLAN_1.0'>
      <parameter type-id='7d3cd834' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_ops_json' mangled-name='ck_ops_json' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_ops_json@@CKPLAN_1.0'>
      <parameter type-id='7d3cd834' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_kernels_json' mangled-name='ck_kernels_json' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_kernels_json@@CKPLAN_1.0'>
      <parameter type-id='7d3cd834' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_register_kernel' mangled-name='ck_register_kernel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_register_kernel@@CKPLAN_1.1'>
      <parameter type-id='5f3ed12c' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_create' mangled-name='ck_plan_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_create@@CKPLAN_1.0'>
      <parameter type-id='80f4b756' />
      <parameter type-id='80f4b756' />
      <parameter type-id='3f0f9825' />
      <parameter type-id='b59d7dce' />
      <parameter type-id='722bccef' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_clone' mangled-name='ck_plan_clone' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_clone@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='722bccef' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_destroy' mangled-name='ck_plan_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_destroy@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_get_info' mangled-name='ck_plan_get_info' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_get_info@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='1508d742' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_get_launch' mangled-name='ck_plan_get_launch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_get_launch@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='3ff5601b' />
      <parameter type-id='74dde0fa' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_get_tensor' mangled-name='ck_plan_get_tensor' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_get_tensor@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='3ff5601b' />
      <parameter type-id='661868ec' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_get_scalar' mangled-name='ck_plan_get_scalar' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_get_scalar@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='3ff5601b' />
      <parameter type-id='ff5829d5' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_json' mangled-name='ck_plan_json' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_json@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='7d3cd834' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_set_tensor' mangled-name='ck_plan_set_tensor' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_set_tensor@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='3ff5601b' />
      <parameter type-id='eaa32e2f' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_set_scalar_int' mangled-name='ck_plan_set_scalar_int' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_set_scalar_int@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='3ff5601b' />
      <parameter type-id='9da381c4' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_set_scalar_real' mangled-name='ck_plan_set_scalar_real' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_set_scalar_real@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='3ff5601b' />
      <parameter type-id='a0eb0f08' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_set_workspace' mangled-name='ck_plan_set_workspace' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_set_workspace@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='eaa32e2f' />
      <parameter type-id='b59d7dce' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_execute' mangled-name='ck_plan_execute' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_execute@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='eaa32e2f' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_execute_with' mangled-name='ck_plan_execute_with' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_execute_with@@CKPLAN_1.0'>
      <parameter type-id='d17f5880' />
      <parameter type-id='a98a829d' />
      <parameter type-id='eaa32e2f' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_bind_scratch' mangled-name='ck_plan_bind_scratch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_bind_scratch@@CKPLAN_1.1'>
      <parameter type-id='d17f5880' />
      <parameter type-id='63e171df' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_plan_tune' mangled-name='ck_plan_tune' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_plan_tune@@CKPLAN_1.1'>
      <parameter type-id='d17f5880' />
      <parameter type-id='62fcaffa' />
      <parameter type-id='eaa32e2f' />
      <parameter type-id='7d3cd834' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_allocate' mangled-name='ck_allocate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_allocate@@CKPLAN_1.0'>
      <parameter type-id='80f4b756' />
      <parameter type-id='b59d7dce' />
      <parameter type-id='63e171df' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_free' mangled-name='ck_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_free@@CKPLAN_1.0'>
      <parameter type-id='80f4b756' />
      <parameter type-id='eaa32e2f' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_copy' mangled-name='ck_copy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_copy@@CKPLAN_1.0'>
      <parameter type-id='80f4b756' />
      <parameter type-id='eaa32e2f' />
      <parameter type-id='eaa32e2f' />
      <parameter type-id='b59d7dce' />
      <parameter type-id='eaa32e2f' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-decl name='ck_synchronize' mangled-name='ck_synchronize' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='ck_synchronize@@CKPLAN_1.0'>
      <parameter type-id='80f4b756' />
      <parameter type-id='eaa32e2f' />
      <return type-id='31c510f1' />
    </function-decl>
    <function-type size-in-bits='64' id='f6f7f845'>
      <parameter type-id='eaa32e2f' />
      <parameter type-id='c6623e1c' />
      <parameter type-id='cb6e1cd2' />
      <return type-id='80f4b756' />
    </function-type>
    <function-type size-in-bits='64' id='2018c95a'>
      <parameter type-id='eaa32e2f' />
      <parameter type-id='c6623e1c' />
      <parameter type-id='04521c7b' />
      <return type-id='80f4b756' />
    </function-type>
    <function-type size-in-bits='64' id='fda39aa9'>
      <parameter type-id='eaa32e2f' />
      <parameter type-id='80f4b756' />
      <return type-id='48b5725f' />
    </function-type>
  </abi-instr>
</abi-corpus>
