# Metrics of your own: rocprof-rs -m metrics.xml -i own-metrics.txt ./app
<global>
  <metric name="BytesPerWave" expr="BANDWIDTH_EA * ACTIVE_CYCLES / SQ_WAVES"
          descr="Bytes that a wave moves between the L2 cache and memory"></metric>
  <metric name="BusiestChannel" expr="100 * max(TCC_EA_READS) / sum(TCC_EA_READS)"
          descr="Percent of memory reads that went through the busiest L2 channel"></metric>
</global>

# Event numbers differ between GPUs, so a hardware counter goes in its GPU's section.
<gfx90a>
  <metric name="TCC_EA_READS" block=TCC event=38 descr="Read requests from the L2 cache to memory"></metric>
</gfx90a>
<gfx942 base="gfx90a"></gfx942>
