<?xml version="1.0"?>
<!DOCTYPE target SYSTEM "gdb-target.dtd">
<target version="1.0">
<architecture>i386</architecture>
<osabi>none</osabi>
<feature name="org.gnu.gdb.i386.core">
  <reg name="eax" bitsize="32" type="int32"/>
  <reg name="ecx" bitsize="32" type="int32"/>
  <reg name="edx" bitsize="32" type="int32"/>
  <reg name="ebx" bitsize="32" type="int32"/>
  <reg name="esp" bitsize="32" type="data_ptr"/>
  <reg name="ebp" bitsize="32" type="data_ptr"/>
  <reg name="esi" bitsize="32" type="int32"/>
  <reg name="edi" bitsize="32" type="int32"/>
  <reg name="eip" bitsize="32" type="code_ptr"/>
  <reg name="eflags" bitsize="32" type="int32"/>
  <reg name="cs" bitsize="32" type="int32"/>
  <reg name="ss" bitsize="32" type="int32"/>
  <reg name="ds" bitsize="32" type="int32"/>
  <reg name="es" bitsize="32" type="int32"/>
  <reg name="fs" bitsize="32" type="int32"/>
  <reg name="gs" bitsize="32" type="int32"/>
  <reg name="st0" bitsize="80" type="i387_ext"/>
  <reg name="st1" bitsize="80" type="i387_ext"/>
  <reg name="st2" bitsize="80" type="i387_ext"/>
  <reg name="st3" bitsize="80" type="i387_ext"/>
  <reg name="st4" bitsize="80" type="i387_ext"/>
  <reg name="st5" bitsize="80" type="i387_ext"/>
  <reg name="st6" bitsize="80" type="i387_ext"/>
  <reg name="st7" bitsize="80" type="i387_ext"/>
  <reg name="fctrl" bitsize="32" type="int"/>
  <reg name="fstat" bitsize="32" type="int"/>
  <reg name="ftag" bitsize="32" type="int"/>
  <reg name="fiseg" bitsize="32" type="int"/>
  <reg name="fioff" bitsize="32" type="int"/>
  <reg name="foseg" bitsize="32" type="int"/>
  <reg name="fooff" bitsize="32" type="int"/>
  <reg name="fop" bitsize="32" type="int"/>
</feature>
<feature name="org.gnu.gdb.i386.sse">
  <reg name="xmm0" bitsize="128" type="uint128"/>
  <reg name="xmm1" bitsize="128" type="uint128"/>
  <reg name="xmm2" bitsize="128" type="uint128"/>
  <reg name="xmm3" bitsize="128" type="uint128"/>
  <reg name="xmm4" bitsize="128" type="uint128"/>
  <reg name="xmm5" bitsize="128" type="uint128"/>
  <reg name="xmm6" bitsize="128" type="uint128"/>
  <reg name="xmm7" bitsize="128" type="uint128"/>
  <reg name="mxcsr" bitsize="32" type="int"/>
</feature>
<feature name="org.ipudbg.ipu21">
  <reg name="m0" bitsize="32" type="uint32" regnum="256"/>
  <reg name="m1" bitsize="32" type="uint32"/>
  <reg name="m2" bitsize="32" type="uint32"/>
  <reg name="m3" bitsize="32" type="uint32"/>
  <reg name="m4" bitsize="32" type="uint32"/>
  <reg name="m5" bitsize="32" type="uint32"/>
  <reg name="m6" bitsize="32" type="uint32"/>
  <reg name="m7" bitsize="32" type="uint32"/>
  <reg name="m8" bitsize="32" type="uint32"/>
  <reg name="m9" bitsize="32" type="uint32"/>
  <reg name="m10" bitsize="32" type="uint32"/>
  <reg name="m11" bitsize="32" type="uint32"/>
  <reg name="m12" bitsize="32" type="uint32"/>
  <reg name="m13" bitsize="32" type="uint32"/>
  <reg name="m14" bitsize="32" type="uint32"/>
  <reg name="m15" bitsize="32" type="uint32"/>
  <reg name="a0" bitsize="32" type="ieee_single"/>
  <reg name="a1" bitsize="32" type="ieee_single"/>
  <reg name="a2" bitsize="32" type="ieee_single"/>
  <reg name="a3" bitsize="32" type="ieee_single"/>
  <reg name="a4" bitsize="32" type="ieee_single"/>
  <reg name="a5" bitsize="32" type="ieee_single"/>
  <reg name="a6" bitsize="32" type="ieee_single"/>
  <reg name="a7" bitsize="32" type="ieee_single"/>
  <reg name="a8" bitsize="32" type="ieee_single"/>
  <reg name="a9" bitsize="32" type="ieee_single"/>
  <reg name="a10" bitsize="32" type="ieee_single"/>
  <reg name="a11" bitsize="32" type="ieee_single"/>
  <reg name="a12" bitsize="32" type="ieee_single"/>
  <reg name="a13" bitsize="32" type="ieee_single"/>
  <reg name="a14" bitsize="32" type="ieee_single"/>
  <reg name="a15" bitsize="32" type="ieee_single"/>
  <reg name="lr" bitsize="32" type="code_ptr"/>
</feature>
</target>
